#include "userspace/profile/ranges.h"

namespace jvmbpf {

TimeRange range_of(const Span& span) {
  constexpr Nanos kFar = Nanos{1} << 60;  // So that a damaged file overflows nothing.
  const Nanos start = std::clamp(span.start, -kFar, kFar);
  return {start, start + std::clamp<Nanos>(span.duration, 0, kFar)};
}

Nanos overlap_with(const std::vector<TimeRange>& merged, const TimeRange& range) {
  Nanos total = 0;
  for (auto each = std::ranges::upper_bound(merged, range.from, {}, &TimeRange::to);
       each != merged.end() && each->from < range.to; ++each) {
    total += overlap(*each, range);
  }
  return total;
}

void merge_ranges(std::vector<TimeRange>& ranges) {
  std::ranges::sort(ranges, {}, &TimeRange::from);
  std::vector<TimeRange> merged;
  for (const TimeRange& range : ranges) {
    if (merged.empty() || range.from > merged.back().to) merged.push_back(range);
    merged.back().to = std::max(merged.back().to, range.to);
  }
  ranges = std::move(merged);
}

std::vector<TimeRange> recorded_parts(const Profile& profile) {
  std::vector<TimeRange> parts = profile.recorded;
  if (parts.empty()) parts.push_back({0, profile.duration});
  for (TimeRange& part : parts) {
    part = {std::max<Nanos>(part.from, 0), std::min(part.to, profile.duration)};
  }
  std::erase_if(parts, [](const TimeRange& part) { return part.to <= part.from; });
  merge_ranges(parts);
  return parts;
}

Nanos recorded_within(const Profile& profile, const TimeRange& range) {
  Nanos total = 0;
  for (const TimeRange& part : recorded_parts(profile)) {
    total += overlap(part, range);
  }
  return total;
}

}  // namespace jvmbpf
