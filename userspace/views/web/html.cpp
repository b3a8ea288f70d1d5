#include <algorithm>
#include <future>
#include <nlohmann/json.hpp>
#include <optional>

#include "base/text.h"
#include "base/units.h"
#include "userspace/findings/findings.h"
#include "userspace/profile/pool_name.h"
#include "userspace/query/prepare.h"
#include "userspace/query/thread_role.h"
#include "userspace/views/web/page_code.h"
#include "userspace/views/web/page_timeline.h"

namespace jvmbpf {
namespace {

nlohmann::json page_process(const Process& process) {
  nlohmann::json entry{{"pid", raw(process.pid)},
                       {"name", printable(process.name)},
                       {"container", printable(process.container)},
                       {"notes", process.notes}};
  if (const auto& jvm = process.jvm) {
    entry["jvm"] = {{"version", jvm->version},
                    {"name", jvm->vm_name},
                    {"mode", jvm->mode},
                    {"flags", jvm->flags}};
  }
  return entry;
}

// Of all events, since the page has all. It selects anew, so that it can have a thread of its own.
Result<nlohmann::json> page_findings(const Profile& profile, const View& view) {
  TRY_VALUE(selection, select_samples(profile, view));
  selection.view.event.clear();
  auto list = nlohmann::json::array();
  for (const Finding& finding : find_findings(selection)) {
    list.push_back({{"rule", finding.rule},
                    {"follows", finding.follows},
                    {"title", printable(finding.title)},
                    {"evidence", printable(finding.evidence)},
                    {"advice", printable(finding.advice)},
                    {"event", finding.event},
                    {"pid", raw(finding.pid)},
                    {"tid", raw(finding.tid.value_or(Pid{}))},
                    {"threads", finding.thread_pattern},
                    {"frames", finding.frame_pattern},
                    {"site", printable(finding.site)},
                    {"spanKind", finding.span_kind},
                    {"hasStacks", finding.has_stacks}});
    if (finding.state) list.back()["state"] = raw(*finding.state);
    if (finding.time)
      list.back()["time"] = {to_seconds(finding.time->from), to_seconds(finding.time->to)};
  }
  return list;
}

nlohmann::json page_header(const Selection& selection) {
  const Profile& profile = selection.profile;
  const View& view = selection.view;
  const RecordingInfo& info = profile.info;
  auto recorded = nlohmann::json::array();
  for (const auto& [from, to] : profile.recorded)
    recorded.push_back({to_seconds(from), to_seconds(to)});
  return {{"page", "report"},
          {"reverse", view.reverse},
          {"followed", view.follow},
          {"machine",
           {{"host", printable(info.host)},
            {"kernel", info.kernel},
            {"architecture", info.architecture},
            {"cpuModel", info.cpu_model},
            {"cpus", info.cpus},
            {"memory", info.memory_bytes},
            {"clockSource", info.clock_source}}},
          {"command", info.command_line},
          {"version", info.jvmbpf_version},
          {"timed", profile.duration > 0 && selection.to > selection.from &&
                        (!profile.imported || profile.imported->has_times)},
          {"imported", profile.imported ? profile.imported->format : ""},
          {"knowsCuts", profile.knows_completeness()},
          {"startedAt", to_seconds(info.start_unix_time)},
          {"from", to_seconds(selection.from)},
          {"to", to_seconds(selection.to)},
          {"recorded", recorded},
          {"clock", profile.origin == Origin::kWatchDirectory},
          {"summed", profile.time_resolution > 0},
          {"counted", view.count},
          {"tick", to_seconds(kPageTick)},
          {"event", raw(selection.event_id)},
          {"processes", nlohmann::json::array()},
          {"threads", nlohmann::json::array()},
          {"lost", profile.lost},
          {"cost",
           {{"cpu", to_seconds(profile.cost.cpu_time)}, {"memory", profile.cost.peak_rss_bytes}}},
          {"notes", profile.notes},
          {"warnings", profile.warnings}};
}

bool has_wakers(const Selection& selection) {
  return std::ranges::any_of(selection.samples,
                             [](const Sample* each) { return each->wakers != WakersId{}; });
}

// A copy whose waits are followed, so that the page can offer that without being asked.
std::optional<Profile> followed_copy(const Selection& selection, nlohmann::json& notes) {
  constexpr std::size_t kMostSamples = 300'000;
  const Profile& profile = selection.profile;
  if (selection.view.splits_waits() || profile.wakers.size() == 1) return std::nullopt;
  if (profile.samples.size() > kMostSamples) {
    notes.push_back("in a recording this large, critical paths need --follow");
    return std::nullopt;
  }
  Profile copy;
  for (std::uint32_t id = 0; id < profile.frames.size(); ++id)
    copy.frames.intern(profile.frames[FrameId{id}]);
  const auto take = [&](auto... members) { ((copy.*members = profile.*members), ...); };
  take(&Profile::origin, &Profile::imported, &Profile::info, &Profile::duration, &Profile::recorded,
       &Profile::events, &Profile::processes, &Profile::threads, &Profile::stacks,
       &Profile::cut_reasons, &Profile::labels, &Profile::wakers, &Profile::samples,
       &Profile::spans);
  View view = selection.view;
  view.follow = true;
  if (!prepare_for_view(copy, view)) return std::nullopt;  // It has no event that waits.
  for (const std::string& warning : copy.warnings) notes.push_back(warning);
  return copy;
}

// An event's series has its number. Those with followed waits come after all of them.
void add_page_events(const Selection& selection, FrameTree& tree, PageSamples& page,
                     nlohmann::json& header) {
  const auto count =
      static_cast<std::uint32_t>(std::max<std::size_t>(selection.profile.events.size(), 1));
  const std::optional<Profile> followed = followed_copy(selection, header["notes"]);
  SamplePlacer placer{selection.profile, selection.view, tree};
  const auto add = [&](const Selection& each) {
    const Event& event = each.event();
    const bool follows = (followed || each.view.follow) && has_wakers(each);
    header["events"].push_back(
        {{"name", event.name},
         {"unit", each.unit},
         {"period", event.period},
         {"quantity", raw(event.quantity)},
         {"follows", follows},
         {"isCpuTime", event.quantity == Quantity::kCpuTime && each.unit == "ns"}});
    page.add(each, placer, raw(each.event_id));
    if (!follows || !followed) return;
    View view = each.view;
    view.event = event.name;
    SamplePlacer follower{*followed, view, tree};
    if (const auto paths = select_samples(*followed, view))
      page.add(*paths, follower, count + raw(each.event_id));
  };
  for (std::uint32_t id = 0; id < count; ++id) {
    if (id == raw(selection.event_id)) {
      add(selection);  // Spares a copy.
    } else {
      add(selection.of_event(static_cast<EventId>(id)));
    }
  }
}

void add_page_owners(const Profile& profile, PageSamples& page, nlohmann::json& header) {
  for (const ThreadId id : page.threads.values()) {
    const Thread& thread = profile.threads[raw(id)];
    header["threads"].push_back(
        {{"process", page.processes(thread.process)},
         {"tid", raw(thread.tid)},
         {"id", thread.name == kUnnamedVirtualThread ? "all" : thread.id_text()},
         {"name", printable(thread.name)},
         {"pool", printable(pool_name(thread.name))},
         {"role", raw(thread_role(profile, id))}});
  }
  for (const ProcessId id : page.processes.values()) {
    header["processes"].push_back(page_process(profile.processes[raw(id)]));
  }
  header["routes"] = page.routes.values();
}

// Gives the columns, and adds what they refer to to the header.
Result<std::string> encode_page(const Selection& selection, nlohmann::json& header) {
  TRY_VALUE(sources, SourceFiles::open(selection.view.source));
  FrameTree tree;
  PageSamples page{selection.profile};
  auto found = std::async([&] { return page_findings(selection.profile, selection.view); });
  add_page_events(selection, tree, page, header);
  // A JVM can be stopped without having a sample.
  const std::vector<bool> selected = selected_processes(selection);
  for (const Span* span : selection.timeline->spans) {
    if (selected[raw(span->process)]) page.processes(span->process);
  }
  header["gauges"] = page_gauges(selection, page);
  header["spans"] = page_spans(selection, page, header);
  add_page_owners(selection.profile, page, header);

  add_stand_in_sites(tree, header);
  std::string columns;
  const PageNumbers numbers = encode_tree(tree, header, columns);
  encode_code(selection, tree, numbers, sources, header, columns);
  page.append_to(columns, numbers);
  TRY_VALUE(findings, found.get());
  header["findings"] = std::move(findings);
  return columns;
}

}  // namespace

Result<void> write_html(const Selection& selection, Output& out) {
  nlohmann::json header = page_header(selection);
  TRY_VALUE(columns, encode_page(selection, header));
  return write_page(header, std::move(columns), out);
}

}  // namespace jvmbpf
