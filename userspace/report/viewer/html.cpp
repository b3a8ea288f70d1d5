#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "base/units.h"
#include "userspace/profile/jvm_timeline.h"
#include "userspace/report/findings.h"
#include "userspace/report/formats.h"
#include "userspace/report/selected_event.h"
#include "userspace/report/thread_role.h"
#include "userspace/report/viewer/page.h"

namespace jvmbpf {
namespace {

// Finer times would only make the page larger.
constexpr Nanos kPageTick = 100 * kMicrosecond;

// Every event's samples, a thread at a time and in time order, which is what compresses best.
class PageSamples {
 public:
  PageSamples(const Profile& profile, const View& view)
      : profile_(profile), placer_(profile, view, tree_), collecting_(collecting_stacks(profile)) {}

  void add(const Selection& selection) {
    std::vector<std::vector<const Sample*>> by_thread(profile_.threads.size());
    for (const Sample* sample : selection.samples) by_thread[raw(sample->thread)].push_back(sample);
    for (auto& samples : by_thread) {
      if (samples.empty()) continue;
      if (!std::ranges::is_sorted(samples, {}, &Sample::time)) {
        std::ranges::sort(samples, {}, &Sample::time);
      }
      add_track(selection, samples);
    }
  }

  std::string encode(nlohmann::json& header) const {
    std::string columns;
    const PageNumbers numbers = encode_tree(tree_, header, columns);
    Column node;
    for (const std::uint32_t each : nodes_) node.add(numbers.nodes[each]);
    for (const Column* column :
         std::initializer_list<const Column*>{&event_, &thread_, &length_, &delay_, &node, &weight_,
                                              &state_, &cut_, &in_collection_}) {
      column->append_to(columns);
    }
    return columns;
  }

  // Those with samples: a filtered page says nothing of the rest.
  Numbering<ThreadId> threads;
  Numbering<ProcessId> processes;

 private:
  void add_track(const Selection& selection, const std::vector<const Sample*>& samples) {
    const ThreadId thread = samples.front()->thread;
    processes(profile_.threads[raw(thread)].process);
    event_.add(raw(selection.event));
    thread_.add(threads(thread));
    length_.add(samples.size());
    Nanos previous = 0;
    for (const Sample* sample : samples) {
      const Nanos ticks = std::max<Nanos>(sample->time - selection.from, 0) / kPageTick;
      delay_.add(ticks - std::exchange(previous, ticks));
      nodes_.push_back(placer_.place(*sample));
      weight_.add(selection.value(*sample));
      state_.add(raw(sample->state));
      cut_.add(sample->cut != 0 ? 1 : 0);
      in_collection_.add(collecting_[raw(sample->stack)] ? 1 : 0);
    }
  }

  const Profile& profile_;
  FrameTree tree_;
  SamplePlacer placer_;
  std::vector<bool> collecting_;
  Column event_, thread_, length_;                       // By track.
  Column delay_, weight_, state_, cut_, in_collection_;  // By sample.
  std::vector<std::uint32_t> nodes_;
};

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

nlohmann::json page_findings(const Profile& profile, const Selection& selection) {
  auto list = nlohmann::json::array();
  for (const Finding& finding : find_findings(profile, selection)) {
    list.push_back({{"title", printable(finding.title)},
                    {"evidence", printable(finding.evidence)},
                    {"advice", printable(finding.advice)},
                    {"event", profile.events[raw(selection.event)].name},
                    {"pid", raw(finding.pid)},
                    {"tid", raw(finding.tid.value_or(Pid{}))},
                    {"threads", finding.thread_pattern},
                    {"frames", finding.frame_pattern}});
  }
  return list;
}

nlohmann::json page_gauges(const Profile& profile, const Selection& selection, PageSamples& page) {
  std::map<std::pair<std::optional<ProcessId>, std::string>, nlohmann::json> series;
  for (const Gauge& gauge : profile.gauges) {
    if (!covers_reading(profile, selection, gauge.time)) continue;
    if (gauge.process && !page.processes.contains(*gauge.process)) continue;
    auto& entry = series[{gauge.process, gauge.name}];
    entry["name"] = gauge.name;
    if (gauge.process) entry["process"] = page.processes(*gauge.process);
    entry["times"].push_back(to_seconds(gauge.time));
    entry["values"].push_back(gauge.value);
  }
  auto list = nlohmann::json::array();
  for (auto& [key, entry] : series) list.push_back(std::move(entry));
  return list;
}

bool can_drop_threads(const View& view) {
  const auto is_by_thread = [](const KeyFilter& filter) {
    return filter.key == GroupKey::kThread || filter.key == GroupKey::kTid;
  };
  return std::ranges::any_of(view.where, is_by_thread) || !view.include.empty() ||
         !view.exclude.empty();
}

nlohmann::json page_spans(const Profile& profile, const View& view, const Selection& selection,
                          PageSamples& page) {
  auto list = nlohmann::json::array();
  for (const Span& span : profile.spans) {
    const bool is_outside =
        span.start > selection.to || span.start + span.duration < selection.from;
    if (is_outside && span.kind != kSpanJvmSettings) continue;
    if (!page.processes.contains(span.process)) continue;
    if (span.thread && !page.threads.contains(*span.thread) && can_drop_threads(view)) continue;
    list.push_back({{"kind", printable(span.kind)},
                    {"name", printable(span.name)},
                    {"process", page.processes(span.process)},
                    {"start", to_seconds(span.start)},
                    {"duration", to_seconds(span.duration)},
                    {"details", span.details}});
    if (span.thread) list.back()["thread"] = page.threads(*span.thread);
  }
  return list;
}

nlohmann::json page_header(const Profile& profile, const View& view, const Selection& shown) {
  const RecordingInfo& info = profile.info;
  auto recorded = nlohmann::json::array();
  for (const auto& [from, to] : profile.recorded)
    recorded.push_back({to_seconds(from), to_seconds(to)});
  return {{"page", "report"},
          {"reverse", view.reverse},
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
          {"timed", profile.duration > 0 && shown.to > shown.from},
          {"startedAt", to_seconds(info.start_unix_time)},
          {"from", to_seconds(shown.from)},
          {"to", to_seconds(shown.to)},
          {"recorded", recorded},
          {"tick", to_seconds(kPageTick)},
          {"event", raw(shown.event)},
          {"findings", nlohmann::json::array()},
          {"processes", nlohmann::json::array()},
          {"threads", nlohmann::json::array()},
          {"lost", profile.lost},
          {"cost",
           {{"cpu", to_seconds(profile.cost.cpu_time)}, {"memory", profile.cost.peak_rss_bytes}}},
          {"notes", profile.notes},
          {"warnings", profile.warnings}};
}

}  // namespace

Result<void> write_html(const Profile& profile, const View& view, Output& out) {
  TRY_VALUE(shown, select_samples(profile, view));
  nlohmann::json header = page_header(profile, view, shown);
  PageSamples page{profile, view};
  const auto add_event = [&](const Selection& selection) {
    const Event event = selected_event(profile, selection);
    page.add(selection);
    header["events"].push_back({{"name", event.name},
                                {"unit", selection.unit},
                                {"period", event.period},
                                {"lasting", has_lasting_samples(event) && !selection.count}});
    for (auto& finding : page_findings(profile, selection)) {
      // Some rules hold for every event.
      const auto is_same = [&](const auto& other) { return other["title"] == finding["title"]; };
      if (std::none_of(header["findings"].begin(), header["findings"].end(), is_same))
        header["findings"].push_back(finding);
    }
  };
  if (profile.events.empty()) add_event(shown);
  for (const Event& event : profile.events) {
    if (&event == &profile.events[raw(shown.event)]) {
      add_event(shown);
      continue;
    }
    View other = view;
    other.event = event.name;
    TRY_VALUE(selection, select_samples(profile, other));
    add_event(selection);
  }
  header["gauges"] = page_gauges(profile, shown, page);
  header["spans"] = page_spans(profile, view, shown, page);
  for (const ThreadId id : page.threads.values()) {
    const Thread& thread = profile.threads[raw(id)];
    header["threads"].push_back({{"process", page.processes(thread.process)},
                                 {"tid", raw(thread.tid)},
                                 {"name", printable(thread.name)},
                                 {"role", raw(thread_role(profile, id))}});
  }
  for (const ProcessId id : page.processes.values()) {
    header["processes"].push_back(page_process(profile.processes[raw(id)]));
  }
  const std::string columns = page.encode(header);
  return write_page(header, columns, out);
}

}  // namespace jvmbpf
