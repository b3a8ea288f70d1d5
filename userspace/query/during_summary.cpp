#include "userspace/query/during_summary.h"

#include <algorithm>

#include "userspace/profile/jvm_timeline.h"
#include "userspace/profile/ranges.h"
#include "userspace/profile/request_span.h"
#include "userspace/profile/time_sum.h"
#include "userspace/query/cut.h"
#include "userspace/query/readings.h"
#include "userspace/query/sample_filter.h"

namespace jvmbpf {
namespace {

using RangesByProcess = std::map<ProcessId, std::vector<TimeRange>>;

RangesByProcess gc_pause_ranges(const Profile& profile) {
  RangesByProcess pauses;
  for (const Span& span : profile.spans) {
    if (span.kind == kSpanGcPause) pauses[span.process].push_back(range_of(span));
  }
  for (auto& entry : pauses) merge_ranges(entry.second);
  return pauses;
}

void add_wall_time(DuringSummary& summary, const Selection& selection) {
  const Profile& profile = selection.profile;
  auto throttled = throttled_ranges(profile);
  for (const Sample* sample : selection.samples) {
    Nanos weight = 0;
    add_time(weight, static_cast<Nanos>(sample->weight));
    add_time(summary.by_state.at(raw(sample->state)), weight);
    if (sample->state != ThreadState::kRunnable) continue;
    const Process& process = profile.processes[raw(profile.process_of(*sample))];
    if (overlap_with(throttled[process.cgroup], {sample->time, sample->end()}) > 0) {
      add_time(summary.throttled, weight);
    }
  }
}

}  // namespace

DuringSummary summarise_during(const Selection& selection) {
  const Profile& profile = selection.profile;
  if (selection.filter->calls() == nullptr) return {};
  const ChosenCalls& calls = *selection.filter->calls();
  DuringSummary summary{.named = calls.named(), .without_thread = calls.without_thread()};
  const TimeRange shown = with_open_ends({selection.from, selection.to}, {0, profile.duration});
  RangesByProcess pauses = gc_pause_ranges(profile);
  const auto add = [&](ProcessId process, TimeRange range) {
    const TimeRange part = intersection(range, shown);
    if (part.to <= part.from) return;
    add_time(summary.time, part.to - part.from);
    add_time(summary.gc_pauses, overlap_with(pauses[process], part));
  };
  for (const Span* span : calls.spans()) {
    if (!cut_to(*span, shown)) continue;
    if (span->kind == kSpanRequest && !selection.filter->keeps_request(*span)) continue;
    ++summary.calls;
    summary.longest = std::max(summary.longest, span->whole_duration());
    if (span->kind != kSpanRequest) continue;
    ++summary.requests;
    add(span->process, range_of(*span));
    const RequestFacts facts = facts_of_request(*span);
    const TimeRange part = intersection(range_of(*span), shown);
    const Nanos arrival = span->start - span->cut_before;
    const Nanos unread = overlap({arrival, arrival + facts.unread}, part);
    add_time(summary.unread, unread);
    add_time(summary.elsewhere, part.to - part.from - unread - overlap(facts.served, part));
  }
  for (const auto& [thread, ranges] : calls.in_calls()) {
    for (const TimeRange& range : ranges) add(thread.first, range);
  }
  if (selection.event().quantity == Quantity::kWallTime) {
    add_wall_time(summary, selection);
  }
  return summary;
}

}  // namespace jvmbpf
