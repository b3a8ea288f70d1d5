#include "userspace/query/readings.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <string_view>
#include <utility>

#include "base/units.h"
#include "userspace/profile/jvm_timeline.h"
#include "userspace/profile/ranges.h"

namespace jvmbpf {
namespace {

// With no pause to go with it, less time than this is only the counter differing from the log.
constexpr double kLeastLoneTime = 10 * kMillisecond;

using SeriesKey = std::pair<std::optional<ProcessId>, std::string_view>;
using Series = std::vector<Reading*>;  // Of one gauge and process, in time order.
using SpansByKind = std::map<SeriesKey, std::vector<const Span*>>;

std::map<SeriesKey, Series> series_of(std::vector<Reading>& readings) {
  std::map<SeriesKey, Series> all;
  for (Reading& reading : readings) {
    if (reading.gauge->adds_up())
      all[{reading.gauge->process, reading.gauge->name}].push_back(&reading);
  }
  for (auto& [key, series] : all) {
    std::ranges::stable_sort(series, {}, [](const Reading* each) { return each->gauge->time; });
  }
  return all;
}

SpansByKind by_process_and_kind(const std::vector<const Span*>& spans) {
  SpansByKind kinds;
  for (const Span* span : spans) kinds[{span->process, span->kind}].push_back(span);
  return kinds;
}

// Readings of zero are left out, so the one before can be long ago.
void set_covered_times(const Series& series, Nanos length) {
  std::optional<Nanos> previous;
  for (Reading* reading : series) {
    const Nanos time = reading->gauge->time;
    const bool follows = previous && *previous < time && time - *previous < length * 3 / 2;
    reading->covers = {follows ? *previous : time - length, time};
    if (time > 0) reading->covers.from = std::max<Nanos>(reading->covers.from, 0);
    previous = time;
  }
}

// A counter gets a span's count at its start, and its time at its end.
void subtract_listed(const Series& series, const std::vector<const Span*>& spans, bool is_time) {
  double unlisted = 0;
  for (const Reading* reading : series) unlisted += reading->unlisted;
  for (const Span* span : spans) {
    const double value = is_time ? static_cast<double>(span->duration) : 1;
    const auto reading =
        std::ranges::lower_bound(series, is_time ? range_of(*span).to : span->start, {},
                                 [](const Reading* each) { return each->covers.to; });
    if (reading != series.end()) (*reading)->unlisted = std::max((*reading)->unlisted - value, 0.0);
    unlisted -= value;
  }
  // A span close to a reading may have been taken from the wrong one, but the sums are right.
  double left = 0;
  for (const Reading* reading : series) left += reading->unlisted;
  for (Reading* reading : series) {
    if (left > 0) reading->unlisted *= std::max(unlisted, 0.0) / left;
  }
}

double share_within(const Reading& reading, TimeRange range) {
  return ratio(overlap(reading.covers, range), reading.covers.to - reading.covers.from);
}

double unlisted_within(const Series& series, TimeRange range) {
  double sum = 0;
  for (const Reading* reading : series) sum += reading->unlisted * share_within(*reading, range);
  return sum;
}

// Deals `total` out to the readings in the range, in proportion to what they have there.
void deal_out(double total, const Series& series, TimeRange range, std::vector<Gauge>& kept) {
  constexpr double kMost = 0x1p62;
  const auto part_of = [&](const Reading* reading) {
    return std::max(static_cast<double>(reading->gauge->value), 0.0) *
           share_within(*reading, range);
  };
  double whole = 0;
  for (const Reading* reading : series) whole += part_of(reading);
  double so_far = 0;
  std::int64_t dealt = 0;
  for (const Reading* reading : series) {
    if (overlap(reading->covers, range) == 0) continue;
    so_far += part_of(reading);
    const std::int64_t due =
        whole > 0 ? std::llround(std::min(total * (so_far / whole), kMost)) : 0;
    Gauge& gauge = kept.emplace_back(*reading->gauge);
    gauge.time = std::min(gauge.time, range.to);
    gauge.value = due - std::exchange(dealt, due);
  }
}

void cut_counters(const Series& counts, const Series& times, const std::vector<const Span*>& spans,
                  TimeRange range, std::vector<Gauge>& kept) {
  double count = std::round(unlisted_within(counts, range));
  double time = unlisted_within(times, range);
  for (const Span* span : spans) {
    const Nanos inside = overlap(range_of(*span), range);
    if (inside > 0 || (span->start >= range.from && span->start < range.to)) ++count;
    time += static_cast<double>(inside);
  }
  if (count == 0 && time < kLeastLoneTime) time = 0;
  deal_out(count, counts, range, kept);
  deal_out(time, times, range, kept);
}

}  // namespace

std::vector<Reading> explain_readings(std::span<const Gauge> gauges,
                                      const std::vector<const Span*>& spans, Nanos length) {
  std::vector<Reading> readings;
  readings.reserve(gauges.size());
  for (const Gauge& gauge : gauges) {
    readings.push_back(
        {&gauge, {gauge.time, gauge.time}, std::max(static_cast<double>(gauge.value), 0.0)});
  }
  SpansByKind listed = by_process_and_kind(spans);
  for (const auto& [key, series] : series_of(readings)) {
    set_covered_times(series, length);
    for (const CountedSpans& counted : kCountedSpans) {
      if (key.second != counted.count && key.second != counted.time) continue;
      subtract_listed(series, listed[{key.first, counted.kind}], key.second == counted.time);
    }
  }
  return readings;
}

std::vector<Gauge> cut_gauges(std::span<const Gauge> gauges, std::span<const Span> spans,
                              TimeRange range) {
  std::vector<const Span*> all_spans;
  for (const Span& span : spans) all_spans.push_back(&span);
  std::vector<Reading> readings = explain_readings(gauges, all_spans);
  const auto is_inside = [&](TimeRange part) {
    return part.from >= range.from && part.to <= range.to;
  };
  if (std::ranges::all_of(readings, is_inside, &Reading::covers) &&
      std::ranges::all_of(spans, is_inside, range_of)) {
    return {gauges.begin(), gauges.end()};
  }

  std::vector<Gauge> kept;
  for (const Gauge& gauge : gauges) {
    if (!gauge.adds_up() && gauge.time > range.from && gauge.time <= range.to)
      kept.push_back(gauge);
  }
  std::map<SeriesKey, Series> series = series_of(readings);
  SpansByKind listed = by_process_and_kind(all_spans);
  while (!series.empty()) {
    const SeriesKey key = series.begin()->first;
    const auto take = [&](std::string_view name) {
      auto entry = series.extract({key.first, name});
      return entry ? std::move(entry.mapped()) : Series{};
    };
    const auto* counted = std::ranges::find_if(kCountedSpans, [&](const CountedSpans& each) {
      return key.second == each.count || key.second == each.time;
    });
    if (counted != std::end(kCountedSpans)) {
      cut_counters(take(counted->count), take(counted->time), listed[{key.first, counted->kind}],
                   range, kept);
    } else {
      const Series own = take(key.second);
      deal_out(unlisted_within(own, range), own, range, kept);
    }
  }
  std::ranges::stable_sort(kept, {}, &Gauge::time);
  return kept;
}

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

}  // namespace jvmbpf
