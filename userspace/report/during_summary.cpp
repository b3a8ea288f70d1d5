#include "userspace/report/during_summary.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/units.h"
#include "userspace/profile/during.h"
#include "userspace/profile/jvm_timeline.h"
#include "userspace/report/layout.h"
#include "userspace/report/text_parts.h"
#include "userspace/report/time_sum.h"

namespace jvmbpf {
namespace {

using RangesByProcess = std::map<ProcessId, std::vector<TimeRange>>;

Nanos overlap_with(const std::vector<TimeRange>& merged, const TimeRange& range) {
  Nanos total = 0;
  for (auto each = std::ranges::upper_bound(merged, range.from, {}, &TimeRange::to);
       each != merged.end() && each->from < range.to; ++each) {
    total += std::min(each->to, range.to) - std::max(each->from, range.from);
  }
  return total;
}

RangesByProcess gc_pause_ranges(const Profile& profile) {
  RangesByProcess pauses;
  for (const Span& span : profile.spans) {
    if (span.kind == kSpanGcPause) pauses[span.process].push_back(range_of(span));
  }
  for (auto& entry : pauses) merge_ranges(entry.second);
  return pauses;
}

// By cgroup. A reading covers the second before it.
std::map<std::string, std::vector<TimeRange>> throttled_ranges(const Profile& profile) {
  std::map<std::string, std::vector<TimeRange>> ranges;
  for (const Gauge& gauge : profile.gauges) {
    if (gauge.name != kGaugeThrottled || !gauge.process || gauge.value <= 0) continue;
    ranges[profile.processes[raw(*gauge.process)].cgroup].push_back(
        {std::max(gauge.time, kSecond) - kSecond, gauge.time});
  }
  for (auto& entry : ranges) merge_ranges(entry.second);
  return ranges;
}

void add_wall_time(DuringSummary& summary, const Profile& profile, const Selection& selection) {
  auto throttled = throttled_ranges(profile);
  for (const Sample* sample : selection.samples) {
    Nanos weight = 0;
    add_time(weight, static_cast<Nanos>(sample->weight));
    add_time(summary.by_state.at(raw(sample->state)), weight);
    if (sample->state != ThreadState::kRunnable) continue;
    const Process& process = profile.processes[raw(profile.threads[raw(sample->thread)].process)];
    if (overlap_with(throttled[process.cgroup], {sample->time, sample->time + weight}) > 0) {
      add_time(summary.throttled, weight);
    }
  }
}

}  // namespace

Result<DuringSummary> summarise_during(const Profile& profile, const View& view,
                                       const Selection& selection) {
  TRY_VALUE(calls, ChosenCalls::of(profile, view));
  DuringSummary summary{.named = calls.named(), .without_thread = calls.without_thread()};
  const Nanos end = selection.to < profile.duration ? selection.to : Nanos{1} << 62;
  for (const Span* span : calls.spans()) {
    if (span->start >= end || range_of(*span).to < selection.from) continue;
    ++summary.calls;
    summary.longest = std::max(summary.longest, span->duration);
  }
  RangesByProcess pauses = gc_pause_ranges(profile);
  for (const auto& [thread, ranges] : calls.ranges()) {
    for (const TimeRange& range : ranges) {
      const TimeRange part{std::max(range.from, selection.from), std::min(range.to, end)};
      if (part.to <= part.from) continue;
      add_time(summary.time, part.to - part.from);
      add_time(summary.gc_pauses, overlap_with(pauses[thread.first], part));
    }
  }
  if (!profile.events.empty() && profile.events[raw(selection.event)].name == "wall") {
    add_wall_time(summary, profile, selection);
  }
  return summary;
}

std::string during_text(const View& view, const DuringSummary& summary) {
  const std::string slower =
      view.slower_than > 0 ? " slower than " + format_duration(view.slower_than) : "";
  const std::string took = summary.calls == 0 ? ""
                                              : fmt::format(" They took {}, and the longest {}.",
                                                            format_duration(summary.time),
                                                            format_duration(summary.longest));
  std::string text = wrap(
      "", fmt::format("During {}: {}{}, of {} recorded.{}", view.during,
                      counted(summary.calls, "call"), slower, format_count(summary.named), took));
  Nanos sampled = 0;
  for (const Nanos time : summary.by_state) add_time(sampled, time);
  std::vector<std::vector<std::string>> rows{{"share", "time", "the thread was"}};
  const auto add = [&](Nanos part, Nanos whole, const char* what) {
    if (part > 0) rows.push_back({format_percent(part, whole), format_duration(part), what});
  };
  const auto in_state = [&](ThreadState state) { return summary.by_state.at(raw(state)); };
  add(in_state(ThreadState::kRunning), sampled, "running");
  add(in_state(ThreadState::kRunnable) - summary.throttled, sampled, "waiting for a CPU");
  add(summary.throttled, sampled, "waiting for a CPU while its cgroup was throttled");
  add(in_state(ThreadState::kSleeping), sampled, "sleeping");
  add(in_state(ThreadState::kDiskWait), sampled, "in a disk wait");
  add(summary.gc_pauses, summary.time, "in a GC pause, whatever its state");
  if (rows.size() > 1) text += format_table(rows);
  if (summary.without_thread > 0) {
    text += wrap("Note: ", counted(summary.without_thread, "call") +
                               " ran on virtual threads and can't be followed from one carrier "
                               "to the next, so they are left out.");
  }
  return text + "\n";
}

}  // namespace jvmbpf
