// One set of cases, put to the C++ engine here and to the page's by engine.ts.

#include <gmock/gmock.h>

#include <array>
#include <functional>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>

#include "base/text.h"
#include "base/units.h"
#include "tests/formats/shop_profile.h"
#include "tests/support/child.h"
#include "tests/support/paths.h"
#include "tests/support/skip.h"
#include "tests/viewer/server_profile.h"
#include "userspace/formats/input.h"
#include "userspace/profile/jvm_timeline.h"
#include "userspace/query/call_tree.h"
#include "userspace/query/code_owner.h"
#include "userspace/query/frame_name.h"
#include "userspace/query/jvm_activity.h"
#include "userspace/query/prepare.h"
#include "userspace/query/route_table.h"
#include "userspace/query/statistics.h"

namespace jvmbpf::test {
namespace {

using Figures = std::map<std::string, double>;

void add_stack_figures(const Selection& selection, Figures& figures) {
  const Profile& profile = selection.profile;
  std::map<StackId, double> weights;
  for (const Sample* sample : selection.samples)
    weights[sample->stack] += static_cast<double>(selection.value(*sample));
  for (const auto& [stack, weight] : weights) {
    std::string names;
    for (const FrameId frame : profile.frames_of(stack)) {
      const std::string name = printable(display_name(profile.frames[frame], selection.view));
      names.insert(0, name + (names.empty() ? "" : ";"));
      if (weight > 0 && owner_of(profile.frames[frame]).kind == CodeOwner::kPlatform)
        figures["kind of owner " + name] = 1;
    }
    figures["stack " + names] += weight;
  }
}

void add_route_figures(const Selection& selection, Figures& figures) {
  for (const RouteTotals& route : route_totals(selection)) {
    const auto add = [&](const char* key, auto value) {
      figures[fmt::format("route {} {}", route.route, key)] = static_cast<double>(value);
    };
    if (route.count == 0) continue;
    add("count", route.count);
    add("time", route.time);
    add("p50", route.p50.value_or(0));
    add("p99", route.p99.value_or(0));
    add("cpu", route.cpu.value_or(0));
    add("waiting", route.waiting.value_or(0));
  }
}

void add_function_figures(const Selection& selection, Figures& figures) {
  const CallTree tree = build_call_tree(selection);
  for (const FunctionTotal& function : function_totals(tree)) {
    if (function.total == 0) continue;
    const CallTree::Name& name = tree.names[function.name];
    figures["self " + printable(name.text)] = static_cast<double>(function.self);
    figures["total " + printable(name.text)] = static_cast<double>(function.total);
    figures["kind " + printable(name.text)] = raw(name.kind);
  }
}

// `process` chooses by process only, as the page does for what belongs to no thread.
void add_timeline_figures(const Selection& process, Figures& figures) {
  const std::vector<bool> selected = selected_processes(process);
  for (const Span* span : process.timeline->spans) {
    if (span->kind == kSpanJvmSettings || !selected[raw(span->process)]) continue;
    ++figures["spans " + span->kind];
    figures["time in " + span->kind] += static_cast<double>(span->duration);
  }
  if (std::ranges::count(process.profile.gauges, kGaugeGcPauses, &Gauge::name) == 0) return;
  for (const JvmActivity& jvm : summarize_jvms(process)) {
    figures[kGaugeGcPauses] += static_cast<double>(jvm.pauses.count);
    figures[kGaugeGcTime] += static_cast<double>(jvm.pauses.time);
  }
}

Figures figures_of(const Selection& selection) {
  const Statistics statistics = compute_statistics(selection);
  Figures figures{{"total", selection.total}, {"samples", statistics.quality.samples}};
  if (selection.event().quantity == Quantity::kCpuTime && selection.unit == "ns") {
    figures["millicores"] = 1000 * ratio(selection.total, selection.duration);
  }
  add_function_figures(selection, figures);
  add_stack_figures(selection, figures);
  add_route_figures(selection, figures);
  for (const ProcessStatistics& each : statistics.processes) {
    const auto pid = raw(selection.profile.processes[raw(each.process)].pid);
    int part = 0;
    for (const std::uint64_t value :
         {each.split.application, each.split.gc, each.split.compiler, each.split.kernel}) {
      figures[fmt::format("part {} of {}", part++, pid)] = static_cast<double>(value);
    }
    figures[fmt::format("cut in {}", pid)] =
        static_cast<double>(each.quality.samples - each.quality.complete);
  }
  return figures;
}

class BothEngines : public testing::Test {
 protected:
  struct Question {
    std::optional<std::pair<double, double>> range{};
    std::string process{};
    std::string thread{};
    View choices{};  // Those that the page has controls for.
  };

  // For each event, on the page that `opened` gives.
  void ask(const std::function<Profile()>& make, const std::vector<Question>& questions,
           const View& opened = {}) {
    const Profile profile = make();
    const std::string page = folder_.write(
        std::to_string(cases_.size()) + ".html", must(write_to_string([&](Output& out) {
          return format_named("html")->write(profile, opened, out);
        })));
    for (const Question& question : questions) {
      View view = question.choices;
      view.lines = opened.lines;
      view.count = opened.count;
      view.from = question.range ? fmt::format("{}", question.range->first) : opened.from;
      view.to = question.range ? fmt::format("{}", question.range->second) : opened.to;
      Profile prepared = make();
      must(prepare_for_view(prepared, view));
      for (const Event& event : profile.events) add_case(prepared, page, event, question, view);
    }
  }

  void compare() {
    const Outcome outcome =
        run({source_path("tools/run-typescript"), source_path("tests/viewer/engine.ts"),
             folder_.write("cases.json", cases_.dump())});
    EXPECT_EQ(outcome.status, 0) << outcome;
    EXPECT_THAT(outcome.out, testing::HasSubstr(fmt::format("compared {} cases", cases_.size())));
  }

  TempDir folder_;

 private:
  void add_case(const Profile& profile, const std::string& page, const Event& event,
                const Question& question, View view) {
    view.event = event.name;
    const auto first = [](const std::vector<std::string>& all) {
      return all.empty() ? "" : all[0];
    };
    const auto on = [](bool is_on) { return is_on ? "1" : ""; };
    const nlohmann::json state{{"event", event.name},
                               {"process", question.process},
                               {"thread", question.thread},
                               {"range", question.range ? view.from + ".." + view.to : ""},
                               {"include", first(view.include)},
                               {"start", first(view.focus)},
                               {"hide", first(view.hide)},
                               {"only", std::array{"", "java", "mine"}.at(raw(view.only))},
                               {"collapse", on(view.collapse_recursion)},
                               {"follow", on(view.follow)},
                               {"idle", on(!view.no_idle)}};
    nlohmann::json json{{"page", page}, {"state", state}, {"skipped", ""}};
    if (!view.include.empty() || !view.focus.empty())
      json["skipped"] = "^(route|spans|time in|jvm)";
    if (!question.process.empty()) view.where.push_back({GroupKey::kProcess, question.process});
    const Selection process = must(select_samples(profile, view));
    if (!question.thread.empty()) view.where.push_back({GroupKey::kThread, question.thread});
    const Selection selection = must(select_samples(profile, view));
    Figures figures = figures_of(selection);
    add_timeline_figures(process, figures);
    json["figures"] = figures;
    json["slack"] = 0.001;
    // Each thread can have an interval at each end, which may weigh far more than it lasts.
    if (selection.unit == "ns") json["slack"] = 4 * kMicrosecond * std::ssize(profile.threads);
    cases_.push_back(std::move(json));
  }

  nlohmann::json cases_ = nlohmann::json::array();
};

Profile shop_with_odd_waits() {
  ShopProfile shop;
  // A call that began before the recording, and a short wait that stands for many.
  shop.profile.samples.push_back({.time = -kSecond,
                                  .duration = 3 * kSecond,
                                  .weight = 3 * kSecond,
                                  .stack = StackId{2},
                                  .event = EventId{3},
                                  .state = ThreadState::kSleeping});
  shop.profile.samples.push_back({.time = 7 * kSecond,
                                  .duration = 4 * kMillisecond,
                                  .weight = 12 * kMillisecond,
                                  .stack = StackId{2},
                                  .event = EventId{2},
                                  .state = ThreadState::kSleeping});
  return std::move(shop.profile);
}

Profile shop_with_python() {
  ShopProfile shop;
  const auto python = [](std::string_view name, std::string_view file) {
    return Frame{.name = name, .file = file, .kind = FrameKind::kPython};
  };
  shop.add(0, 3, 9500, 10,
           {python("urllib3.send", "/usr/lib/python3/dist-packages/urllib3.py"),
            python("socket.read", "/usr/lib/python3.11/socket.py")});
  return std::move(shop.profile);
}

std::function<Profile()> loader_of(const std::string& path) {
  return [path] { return must(load_profile({path})); };
}

std::function<Profile()> released(const char* name) {
  return loader_of(source_path(fmt::format("tests/report/released/{}.recording", name)));
}

TEST_F(BothEngines, AgreeOnEveryEventRangeAndFilter) {
  SKIP_UNLESS(on_path("node"), "needs Node.js");
  const std::vector<Question> questions{{},
                                        {{{0, 1.5}}},
                                        {{{1.2375, 2.6}}},
                                        {{{4.05, 5.2}}},
                                        {{{7.002, 7.017}}},
                                        {{{8.5, 10}}},
                                        {{{3, 9}}, "shop.Main"},
                                        {{{0.5, 7.007}}, "shop.Main", "worker-2"}};
  ask(shop_with_odd_waits, questions);
  ask(shop_with_odd_waits, questions, {.lines = true, .count = true});
  ask(shop_with_odd_waits, {{{{1.5, 2}}}, {{{1.1, 4.05}}}}, {.from = "1.1", .to = "4.05"});
  ask(shop_with_python, {{}});
  ask(loader_of(folder_.write("in.folded", "main;work 7\nmain 2\n")), {{}});
  for (const char* name : {"java", "native"}) {
    ask(released(name), {{}, {{{0, 0.35}}}, {{{0.35, 0.6123}}}, {{{0.6123, 1.2}}, "", "worker-1"}});
  }
  compare();
}

TEST_F(BothEngines, AgreeOnWhichFramesStay) {
  SKIP_UNLESS(on_path("node"), "needs Node.js");
  std::vector<Question> questions;
  for (const View& choices : std::vector<View>{
           {.focus = {"Cart\\.total$|^b$|Split|read|cut"}},
           {.hide = {"^java|^a$|Tree.visit|shop.Main"}},
           {.hide = {"."}},
           {.only = KeptFrames::kJava},
           {.only = KeptFrames::kMine},
           {.collapse_recursion = true},
           {.include = {"Tree|^c$|cut"}, .hide = {"Tree.visit|^c$"}, .collapse_recursion = true},
           {.focus = {"Thread.run|^b$"}, .hide = {"Thread.run"}, .only = KeptFrames::kJava}}) {
    questions.push_back({.choices = choices});
  }
  ask(shop_with_odd_waits, questions);
  ask(shop_with_odd_waits, questions, {.lines = true});
  ask(released("java"), questions);
  // Every stack of up to six frames of three functions.
  std::vector<std::string> stacks{"a", "b", "c"};
  std::string folded;
  for (std::size_t i = 0; i < stacks.size(); ++i) {
    folded += fmt::format("{} {}\n", stacks[i], i + 1);
    for (const char* callee : {";a", ";b", ";c"}) {
      if (stacks[i].size() < 11) stacks.push_back(stacks[i] + callee);
    }
  }
  ask(loader_of(folder_.write("all.folded", folded)), questions);
  compare();
}

TEST_F(BothEngines, AgreeOnIdleThreadsFollowedWaitsAndRoutes) {
  SKIP_UNLESS(on_path("node"), "needs Node.js");
  ask([] { return ServerProfile{}.profile; },
      {{},
       {{{112, 140}}},
       {.choices = {.no_idle = true}},
       {.choices = {.follow = true}},
       {.choices = {.only = KeptFrames::kMine, .follow = true, .no_idle = true}}});
  compare();
}

}  // namespace
}  // namespace jvmbpf::test
