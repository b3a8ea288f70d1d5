#include "userspace/query/route_table.h"

#include <algorithm>
#include <map>
#include <set>

#include "userspace/profile/request_span.h"
#include "userspace/profile/time_sum.h"
#include "userspace/query/sample_filter.h"
#include "userspace/query/thread_history.h"

namespace jvmbpf {
namespace {

struct RouteRow {
  RouteTotals totals;
  std::vector<Nanos> lengths;
  Nanos unread = 0;
};
using RouteRows = std::map<std::pair<ProcessId, std::string>, RouteRow>;

std::pair<ProcessId, std::string> route_key(const Profile& profile, const Sample& sample) {
  return {profile.process_of(sample), key_value(profile, sample, GroupKey::kRequest)};
}

void add_route_latencies(const Selection& selection, RouteRows& rows) {
  for (const Span* span : selection.timeline->spans) {
    if (span->kind != kSpanRequest || !selection.filter->keeps_request(*span)) continue;
    const auto row = rows.find({span->process, span->name});
    if (row == rows.end()) continue;
    row->second.lengths.push_back(span->whole_duration());
    add_time(row->second.unread, facts_of_request(*span).unread);
  }
  for (auto& [key, row] : rows) {
    if (row.lengths.empty()) continue;
    std::ranges::sort(row.lengths);
    const auto at = [&lengths = row.lengths](std::size_t percent) {
      return lengths[(lengths.size() * percent + 99) / 100 - 1];
    };
    row.totals.p50 = at(50);
    row.totals.p99 = at(99);
    row.totals.unread = row.unread;
  }
}

struct RouteColumn {
  std::optional<std::uint64_t> RouteTotals::*total;
  std::optional<EventId> event;
  bool (*counts)(const Sample& sample, const Labels& labels);
};

void add_route_column(const Selection& selection, const RouteColumn& column, RouteRows& rows) {
  if (!column.event) return;
  std::set<ProcessId> servers;
  for (const auto& [key, row] : rows) servers.insert(key.first);
  const Selection event = selection.of_event(*column.event);
  for (const Sample* sample : event.samples) {
    const auto key = route_key(selection.profile, *sample);
    if (!servers.contains(key.first) ||
        !column.counts(*sample, selection.profile.labels[raw(sample->labels)]))
      continue;
    std::optional<std::uint64_t>& total = rows[key].totals.*column.total;
    total = total.value_or(0) + sample->weight;
  }
}

}  // namespace

std::vector<RouteTotals> route_totals(const Selection& selection) {
  const Profile& profile = selection.profile;
  const auto http = profile.event_of(Quantity::kRequestTime);
  if (!http || !selection.view.include.empty() || !selection.view.exclude.empty()) return {};
  RouteRows rows;
  const Selection requests = selection.of_event(*http);
  for (const Sample* sample : requests.samples) {
    RouteTotals& totals = rows[route_key(profile, *sample)].totals;
    totals.count += sample->count;
    add_time(totals.time, static_cast<Nanos>(sample->weight));
  }
  if (profile.time_resolution == 0) add_route_latencies(selection, rows);

  const ActivityEvents activity{profile};
  const auto cpu = profile.event_of(Quantity::kCpuTime);
  const RouteColumn columns[] = {
      {&RouteTotals::cpu, cpu ? cpu : activity.running,
       [](const Sample& sample, const Labels&) { return sample.state == ThreadState::kRunning; }},
      {&RouteTotals::allocated, profile.event_of(Quantity::kAllocatedHeap),
       [](const Sample&, const Labels&) { return true; }},
      // Most waiting that belongs to no request is that of idle threads.
      {&RouteTotals::waiting, activity.waiting, [](const Sample& sample, const Labels& labels) {
         return labels.contains(kLabelRequest) && !labels.contains(kLabelDelegated) &&
                sample.state != ThreadState::kRunning;
       }}};
  for (const RouteColumn& column : columns) add_route_column(selection, column, rows);

  std::vector<RouteTotals> routes;
  for (auto& [key, row] : rows) {
    RouteTotals& totals = routes.emplace_back(std::move(row.totals));
    std::tie(totals.process, totals.route) = key;
  }
  std::ranges::stable_sort(routes, std::greater{}, &RouteTotals::time);
  return routes;
}

}  // namespace jvmbpf
