#pragma once

#include <algorithm>
#include <vector>

#include "userspace/profile/profile.h"

namespace jvmbpf {

// Empty or reversed if they don't meet.
inline TimeRange intersection(TimeRange a, TimeRange b) {
  return {std::max(a.from, b.from), std::min(a.to, b.to)};
}
inline Nanos overlap(TimeRange a, TimeRange b) {
  const TimeRange both = intersection(a, b);
  return both.to > both.from ? both.to - both.from : 0;
}

TimeRange range_of(const Span& span);
// Sorts them, and joins those that touch.
void merge_ranges(std::vector<TimeRange>& ranges);
Nanos overlap_with(const std::vector<TimeRange>& merged, const TimeRange& range);

// The times that the inputs cover: in order, not touching, and none of them empty.
std::vector<TimeRange> recorded_parts(const Profile& profile);
Nanos recorded_within(const Profile& profile, const TimeRange& range);
inline Nanos recorded_time(const Profile& profile) {
  return recorded_within(profile, {0, profile.duration});
}
// Whether `range` is one command's run, from its first instruction until it exited by itself.
inline bool is_whole_run(const Profile& profile, const TimeRange& range) {
  return profile.run_length > 0 && profile.recorded.size() == 1 &&
         recorded_within(profile, range) == profile.run_length;
}

}  // namespace jvmbpf
