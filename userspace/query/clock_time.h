#pragma once

#include <absl/time/time.h>

#include <string_view>

#include "base/result.h"

namespace jvmbpf {

// The moments that a clock time can mean. They differ in the hour that the clocks repeat.
struct ClockTime {
  absl::Time first, last;
};

// Whether `text` is meant as a date or a time of day, rather than as a length of time.
bool is_clock_time(std::string_view text);

// ISO 8601, in local time unless it has Z or an offset. A time without a date is on the latest day
// that has it between `from` and `to`, or else on the nearest.
Result<ClockTime> parse_clock_time(std::string_view text, absl::Time from, absl::Time to);

// 0 for a moment between `from` and `to`.
absl::Duration distance_from_range(absl::Time time, absl::Time from, absl::Time to);

}  // namespace jvmbpf
