// One set of cases, put to the C++ engine here and to the page's by engine.ts.

#include <gmock/gmock.h>

#include <map>
#include <nlohmann/json.hpp>
#include <optional>

#include "base/text.h"
#include "base/units.h"
#include "tests/formats/shop_profile.h"
#include "tests/support/child.h"
#include "tests/support/paths.h"
#include "tests/support/skip.h"
#include "userspace/formats/input.h"
#include "userspace/profile/jvm_timeline.h"
#include "userspace/query/call_tree.h"
#include "userspace/query/jvm_activity.h"
#include "userspace/query/statistics.h"

namespace jvmbpf::test {
namespace {

using Figures = std::map<std::string, double>;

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
  };

  // For each event, on the page that `opened` gives.
  void ask(const Profile& profile, const std::vector<Question>& questions,
           const View& opened = {}) {
    const std::string page = folder_.write(
        std::to_string(cases_.size()) + ".html", must(write_to_string([&](Output& out) {
          return format_named("html")->write(profile, opened, out);
        })));
    for (const Event& event : profile.events) {
      for (const Question& question : questions) add_case(profile, page, event, question, opened);
    }
  }

  void compare() {
    const Outcome outcome =
        run({source_path("tools/run-typescript"), source_path("tests/viewer/engine.ts"),
             folder_.write("cases.json", cases_.dump())});
    EXPECT_EQ(outcome.status, 0) << outcome;
    EXPECT_THAT(outcome.out, testing::HasSubstr(fmt::format("compared {} cases", cases_.size())));
  }

 private:
  void add_case(const Profile& profile, const std::string& page, const Event& event,
                const Question& question, View view) {
    nlohmann::json json{{"page", page},
                        {"event", event.name},
                        {"process", question.process},
                        {"thread", question.thread}};
    view.event = event.name;
    if (question.range) {
      json["range"] = *question.range;
      view.from = fmt::format("{}", question.range->first);
      view.to = fmt::format("{}", question.range->second);
    }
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

  TempDir folder_;
  nlohmann::json cases_ = nlohmann::json::array();
};

TEST_F(BothEngines, AgreeOnEveryEventRangeAndFilter) {
  SKIP_UNLESS(on_path("node"), "needs Node.js");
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
  const std::vector<Question> questions{{},
                                        {{{0, 1.5}}},
                                        {{{1.2375, 2.6}}},
                                        {{{4.05, 5.2}}},
                                        {{{7.002, 7.017}}},
                                        {{{8.5, 10}}},
                                        {{{3, 9}}, "shop.Main"},
                                        {{{0.5, 7.007}}, "shop.Main", "worker-2"}};
  ask(shop.profile, questions);
  ask(shop.profile, questions, {.lines = true, .count = true});
  ask(shop.profile, {{{{1.5, 2}}}, {{{1.1, 4.05}}}}, {.from = "1.1", .to = "4.05"});
  ask(must(load_profile({shop.folder.write("in.folded", "main;work 7\nmain 2\n")})), {{}});
  for (const char* name : {"java", "native"}) {
    ask(must(load_profile({source_path(fmt::format("tests/report/released/{}.recording", name))})),
        {{}, {{{0, 0.35}}}, {{{0.35, 0.6123}}}, {{{0.6123, 1.2}}, "", "worker-1"}});
  }
  compare();
}

}  // namespace
}  // namespace jvmbpf::test
