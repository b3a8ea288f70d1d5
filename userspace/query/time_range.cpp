#include "userspace/query/time_range.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/units.h"
#include "base/usage_error.h"
#include "userspace/query/clock_time.h"

namespace jvmbpf {
namespace {

// What a bound can mean, from the recording's start.
struct Bound {
  Nanos first, last;
};

// A clock time is looked for after `skipped`. So one that today has yet to reach means today, if
// the range begins today.
Result<Bound> parse_bound(std::string_view text, Nanos start, Nanos duration, Nanos skipped) {
  if (is_clock_time(text)) {
    const absl::Time origin = absl::FromUnixNanos(start);
    const absl::Time from = origin + absl::Nanoseconds(std::clamp<Nanos>(skipped, 0, duration));
    const absl::Time to = origin + absl::Nanoseconds(duration);
    TRY_VALUE(time, parse_clock_time(text, from, to));
    const absl::Duration first = distance_from_range(time.first, from, to);
    const absl::Duration last = distance_from_range(time.last, from, to);
    return Bound{absl::ToInt64Nanoseconds((first <= last ? time.first : time.last) - origin),
                 absl::ToInt64Nanoseconds((last <= first ? time.last : time.first) - origin)};
  }
  const bool from_end = text.starts_with('-');
  const auto length = parse_time(text.substr(from_end ? 1 : 0));
  if (!length) {
    return length.error().with_hint(
        "count from the start (90, 500ms, 5m) or the end (-30s), or give a clock time (15:00, "
        "2026-01-31T15:00)");
  }
  const Nanos time = from_end ? duration - *length : *length;
  return Bound{time, time};
}

}  // namespace

Result<TimeRange> parse_time_range(std::string_view from, std::string_view to,
                                   Nanos start_unix_time, Nanos duration) {
  if (from.empty() && to.empty()) return TimeRange{0, duration};
  if (duration == 0) return usage_error("this input has no times, so it has no time ranges");
  const auto begin = from.empty() ? Bound{0, 0} : parse_bound(from, start_unix_time, duration, 0);
  if (!begin) return usage_error("--from", begin.error());
  // Where the clocks repeat an hour: the latest start that has an end, and the first end after it.
  for (const Nanos first : {begin->last, begin->first}) {
    const auto end =
        to.empty() ? Bound{duration, duration} : parse_bound(to, start_unix_time, duration, first);
    if (!end) return usage_error("--to", end.error());
    const Nanos last = end->first > first ? end->first : end->last;
    if (from.empty() || to.empty() || first < last) {
      return TimeRange{std::clamp<Nanos>(first, 0, duration), std::clamp<Nanos>(last, 0, duration)};
    }
  }
  return usage_error("the time range ends before it begins").with_hint("swap its two ends");
}

std::string format_moment(const Profile& profile, Nanos time) {
  if (profile.origin != Origin::kWatchDirectory) return format_duration(time);
  const Nanos unix_time = std::max<Nanos>(profile.info.start_unix_time + time, 0);
  return fmt::format("{}.{:03}", format_local_time(unix_time), unix_time % kSecond / kMillisecond);
}

}  // namespace jvmbpf
