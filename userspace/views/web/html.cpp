#include <algorithm>
#include <future>
#include <limits>
#include <map>
#include <nlohmann/json.hpp>
#include <protozero/varint.hpp>

#include "base/text.h"
#include "base/units.h"
#include "userspace/findings/findings.h"
#include "userspace/profile/jvm_timeline.h"
#include "userspace/profile/numbering.h"
#include "userspace/profile/request_span.h"
#include "userspace/query/pause_causes.h"
#include "userspace/query/readings.h"
#include "userspace/query/sample_filter.h"
#include "userspace/query/thread_role.h"
#include "userspace/views/web/page.h"

namespace jvmbpf {
namespace {

// Finer times would only make the page larger.
constexpr Nanos kPageTick = 100 * kMicrosecond;

// Every event's samples, a thread at a time and in time order, which is what compresses best.
class PageSamples {
 public:
  PageSamples(const Profile& profile, const View& view)
      : profile_(profile), placer_(profile, view, tree_), collecting_(collecting_stacks(profile)) {
    std::map<ProcessId, ThreadId> first_unnamed;
    for (std::uint32_t id = 0; id < profile.threads.size(); ++id) {
      const Thread& thread = profile.threads[id];
      const bool is_pooled = thread.virtual_id != 0 && thread.name == kUnnamedVirtualThread;
      lanes_.push_back(is_pooled
                           ? first_unnamed.try_emplace(thread.process, ThreadId{id}).first->second
                           : ThreadId{id});
    }
  }

  // Unnamed virtual threads share one.
  [[nodiscard]] ThreadId lane_of(ThreadId thread) const { return lanes_[raw(thread)]; }

  // These two share nothing, and may run at once.
  void place_stacks(const Selection& selection) {
    for (const Sample* sample : selection.samples) nodes_.push_back(placer_.place(*sample));
  }

  void add_tracks(const Selection& selection) {
    struct Track {
      std::vector<std::uint32_t> rows;
      Nanos latest = std::numeric_limits<Nanos>::min();
      bool is_sorted = true;
    };
    std::vector<Track> tracks(profile_.threads.size());
    for (std::uint32_t row = 0; row < selection.samples.size(); ++row) {
      const Sample& sample = *selection.samples[row];
      Track& track = tracks[raw(lane_of(sample.thread))];
      track.rows.push_back(row);
      track.is_sorted &= std::exchange(track.latest, sample.time) <= sample.time;
    }
    const auto first = static_cast<std::uint32_t>(order_.size());
    for (Track& track : tracks) {
      if (!track.is_sorted) {
        std::ranges::sort(track.rows, {},
                          [&](std::uint32_t row) { return selection.samples[row]->time; });
      }
      std::vector<const Sample*> samples;
      samples.reserve(track.rows.size());
      for (const std::uint32_t row : track.rows) {
        samples.push_back(selection.samples[row]);
        order_.push_back(first + row);
      }
      if (!samples.empty()) add_track(selection, samples);
    }
  }

  std::string encode(nlohmann::json& header) {
    std::string columns;
    const PageNumbers numbers = encode_tree(tree_, header, columns);
    Column node;
    for (std::uint32_t& each : nodes_) each = numbers.nodes[each];
    for (const std::uint32_t row : order_) node.add(nodes_[row]);
    for (Column* column : {&event_, &thread_, &length_, &delay_, &node, &weight_, &state_, &cut_,
                           &in_collection_, &offset_, &duration_, &count_}) {
      std::exchange(*column, {}).append_to(columns);  // Each is freed as soon as it is copied.
    }
    return columns;
  }

  // Those that are selected: a filtered page says nothing of the rest.
  Numbering<ThreadId> threads;
  Numbering<ProcessId> processes;

 private:
  void add_track(const Selection& selection, const std::vector<const Sample*>& samples) {
    const ThreadId thread = lane_of(samples.front()->thread);
    processes(profile_.threads[raw(thread)].process);
    event_.add(raw(selection.event_id));
    thread_.add(threads(thread));
    length_.add(samples.size());
    Nanos previous = 0;
    for (std::size_t i = 0; i < samples.size(); ++i) {
      // A thread's samples lie far apart.
      __builtin_prefetch(samples[std::min(i + 16, samples.size() - 1)]);
      const Sample* sample = samples[i];
      const Nanos ticks = std::max<Nanos>(sample->time - selection.from, 0) / kPageTick;
      delay_.add(ticks - std::exchange(previous, ticks));
      weight_.add(selection.value(*sample));
      state_.add(raw(sample->state));
      cut_.add(sample->cut != 0 ? 1 : 0);
      in_collection_.add(collecting_[raw(sample->stack)]);
      // An interval is cut at a range's ends, so it needs its true start.
      const Nanos offset = sample->time - selection.from - ticks * kPageTick;
      offset_.add(sample->duration > 0 ? protozero::encode_zigzag64(offset / kMicrosecond) : 0);
      duration_.add((sample->duration + kMicrosecond - 1) / kMicrosecond);
      count_.add(sample->count);
    }
  }

  const Profile& profile_;
  FrameTree tree_;
  SamplePlacer placer_;
  std::vector<std::uint8_t> collecting_;
  std::vector<ThreadId> lanes_;
  Column event_, thread_, length_;                                                   // By track.
  Column delay_, weight_, state_, cut_, in_collection_, offset_, duration_, count_;  // By sample.
  std::vector<std::uint32_t> nodes_;  // In the order of the selections.
  std::vector<std::uint32_t> order_;  // The page's, of those.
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

// Of all events, since the page has all.
nlohmann::json page_findings(Selection selection) {
  selection.view.event.clear();
  auto list = nlohmann::json::array();
  for (const Finding& finding : find_findings(selection)) {
    list.push_back({{"title", printable(finding.title)},
                    {"evidence", printable(finding.evidence)},
                    {"advice", printable(finding.advice)},
                    {"event", finding.event},
                    {"pid", raw(finding.pid)},
                    {"tid", raw(finding.tid.value_or(Pid{}))},
                    {"threads", finding.thread_pattern},
                    {"frames", finding.frame_pattern}});
  }
  return list;
}

nlohmann::json page_gauges(const Selection& selection, PageSamples& page) {
  std::map<std::pair<std::optional<ProcessId>, std::string>, nlohmann::json> series;
  const Timeline& timeline = *selection.timeline;
  const Nanos length = std::max(selection.profile.time_resolution, kSecond);
  for (const Reading& reading : explain_readings(timeline.gauges, timeline.spans, length)) {
    const Gauge& gauge = *reading.gauge;
    if (gauge.process && !page.processes.contains(*gauge.process)) continue;
    auto& entry = series[{gauge.process, gauge.name}];
    entry["name"] = gauge.name;
    if (gauge.process) entry["process"] = page.processes(*gauge.process);
    entry["times"].push_back(to_seconds(gauge.time));
    entry["values"].push_back(gauge.value);
    if (!gauge.adds_up()) continue;
    entry["starts"].push_back(to_seconds(std::max(reading.covers.from, selection.from)));
    entry["unlisted"].push_back(reading.unlisted);
    for (const CountedSpans& counted : kCountedSpans) {
      if (gauge.name == counted.count || gauge.name == counted.time) {
        entry["counts"] = {
            {"kind", counted.kind}, {"count", counted.count}, {"time", counted.time}};
      }
    }
  }
  auto list = nlohmann::json::array();
  for (auto& [key, entry] : series) list.push_back(std::move(entry));
  return list;
}

bool can_drop_threads(const View& view) {
  const auto is_by_thread = [](const KeyFilter& filter) {
    return filter.key == GroupKey::kThread || filter.key == GroupKey::kPool ||
           filter.key == GroupKey::kTid;
  };
  return std::ranges::any_of(view.where, is_by_thread) || !view.include.empty() ||
         !view.exclude.empty();
}

// A busy server has millions of requests, of which the slowest matter.
std::vector<const Span*> spans_to_list(const Selection& selection, nlohmann::json& notes) {
  constexpr std::size_t kMostRequests = 5000;
  std::vector<const Span*> spans, requests;
  for (const Span* span : selection.timeline->spans) {
    if (span->kind == kSpanTask) continue;
    if (span->kind != kSpanRequest) {
      spans.push_back(span);
    } else if (selection.filter->keeps_request(*span)) {
      requests.push_back(span);
    }
  }
  if (requests.size() > kMostRequests) {
    notes.push_back(fmt::format("only the slowest {} of {} are listed", format_count(kMostRequests),
                                counted(requests.size(), "request")));
    std::ranges::nth_element(requests, requests.begin() + kMostRequests, std::greater{},
                             &Span::whole_duration);
    requests.resize(kMostRequests);
  }
  spans.insert(spans.end(), requests.begin(), requests.end());
  return spans;
}

nlohmann::json page_spans(const Selection& selection, PageSamples& page, nlohmann::json& notes) {
  auto list = nlohmann::json::array();
  std::map<const Span*, std::string> causes;
  const OwnCode own{selection.profile, selection.view.mine};
  for (const JvmActivity& jvm : summarize_jvms(selection)) {
    for (const LongPause& pause : explain_long_pauses(selection.profile, jvm))
      causes[pause.stop] = describe_causes(selection.profile, pause, own);
  }
  for (const Span* each : spans_to_list(selection, notes)) {
    const Span& span = *each;
    if (!page.processes.contains(span.process)) continue;
    if (span.thread && !page.threads.contains(page.lane_of(*span.thread)) &&
        can_drop_threads(selection.view))
      continue;
    list.push_back({{"kind", printable(span.kind)},
                    {"name", printable(span.name)},
                    {"process", page.processes(span.process)},
                    {"start", to_seconds(span.start)},
                    {"duration", to_seconds(span.duration)},
                    {"details", span.details}});
    if (causes.contains(each)) list.back()["details"]["went_to"] = printable(causes[each]);
    // For part of a request's time, its thread has other work.
    if (span.thread && span.kind != kSpanRequest)
      list.back()["thread"] = page.threads(page.lane_of(*span.thread));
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
          {"timed", profile.duration > 0 && selection.to > selection.from},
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

void add_page_event(const Selection& selection, PageSamples& page, nlohmann::json& header) {
  const Event& event = selection.event();
  header["events"].push_back(
      {{"name", event.name},
       {"unit", selection.unit},
       {"period", event.period},
       {"isCpuTime", event.quantity == Quantity::kCpuTime && selection.unit == "ns"}});
  auto placed = std::async([&] { page.place_stacks(selection); });
  page.add_tracks(selection);
  placed.get();
}

// Gives the columns, and adds what they refer to to the header.
std::string encode_page(const Selection& selection, nlohmann::json& header) {
  const Profile& profile = selection.profile;
  PageSamples page{profile, selection.view};
  header["findings"] = page_findings(selection);
  for (std::size_t id = 0; id < std::max<std::size_t>(profile.events.size(), 1); ++id) {
    if (id == raw(selection.event_id)) {
      add_page_event(selection, page, header);  // Spares a copy.
    } else {
      add_page_event(selection.of_event(static_cast<EventId>(id)), page, header);
    }
  }
  // A JVM can be stopped without having a sample.
  const std::vector<bool> selected = selected_processes(selection);
  for (const Span* span : selection.timeline->spans) {
    if (selected[raw(span->process)]) page.processes(span->process);
  }
  header["gauges"] = page_gauges(selection, page);
  header["spans"] = page_spans(selection, page, header["notes"]);
  for (const ThreadId id : page.threads.values()) {
    const Thread& thread = profile.threads[raw(id)];
    header["threads"].push_back(
        {{"process", page.processes(thread.process)},
         {"tid", raw(thread.tid)},
         {"id", thread.name == kUnnamedVirtualThread ? "all" : thread.id_text()},
         {"name", printable(thread.name)},
         {"role", raw(thread_role(profile, id))}});
  }
  for (const ProcessId id : page.processes.values()) {
    header["processes"].push_back(page_process(profile.processes[raw(id)]));
  }
  return page.encode(header);
}

}  // namespace

Result<void> write_html(const Selection& selection, Output& out) {
  nlohmann::json header = page_header(selection);
  std::string columns = encode_page(selection, header);
  return write_page(header, std::move(columns), out);
}

}  // namespace jvmbpf
