#pragma once

// Gauges within a time range. views/web/tally.ts does the same for the page.

#include <map>
#include <span>
#include <vector>

#include "userspace/profile/model.h"
#include "userspace/profile/profile.h"

namespace jvmbpf {

struct Reading {
  const Gauge* gauge;
  TimeRange covers;  // Of one that adds up: the time before it.
  // The part of its value that no span accounts for, and of which only `covers` says when it was.
  double unlisted;
};

// One for each gauge, in their order. A reading covers about `length`.
std::vector<Reading> explain_readings(std::span<const Gauge> gauges,
                                      const std::vector<const Span*>& spans,
                                      Nanos length = kSecond);

// Readings that add up to what happened within `range`. Spans say when that was, where there are
// any: a counter is read only once a second, and gets a pause's count before its time.
std::vector<Gauge> cut_gauges(std::span<const Gauge> gauges, std::span<const Span> spans,
                              TimeRange range);

// By cgroup: the seconds in which it was at its CPU limit, merged.
std::map<std::string, std::vector<TimeRange>> throttled_ranges(const Profile& profile);

}  // namespace jvmbpf
