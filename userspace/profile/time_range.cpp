#include "userspace/profile/time_range.h"

#include <algorithm>
#include <ctime>
#include <optional>
#include <string>

#include "base/units.h"
#include "base/usage_error.h"

namespace jvmbpf {
namespace {

std::optional<std::tm> parse_as(const std::string& text, const char* format, std::tm fields) {
  fields.tm_sec = 0;
  fields.tm_isdst = -1;
  const char* end = ::strptime(text.c_str(), format, &fields);
  return end != nullptr && *end == '\0' ? std::optional{fields} : std::nullopt;
}

Result<Nanos> parse_clock_time(const std::string& text, Nanos start, Nanos duration) {
  const std::time_t end = (start + duration) / kSecond;
  std::tm last_day{};
  ::localtime_r(&end, &last_day);
  for (const char* format :
       {"%Y-%m-%dT%H:%M:%S", "%Y-%m-%dT%H:%M", "%Y-%m-%d %H:%M:%S", "%Y-%m-%d %H:%M"}) {
    if (auto fields = parse_as(text, format, last_day))
      return std::mktime(&*fields) * kSecond - start;
  }
  for (const char* format : {"%H:%M:%S", "%H:%M"}) {
    auto fields = parse_as(text, format, last_day);
    if (!fields) continue;
    // The latest day that has this time within the recording, or else the nearest to it.
    std::tm day_before = *fields;
    --day_before.tm_mday;
    const Nanos later = std::mktime(&*fields) * kSecond - start;
    const Nanos earlier = std::mktime(&day_before) * kSecond - start;
    return later - duration <= std::max<Nanos>(-earlier, 0) ? later : earlier;
  }
  return Error{"'" + text + "' is no clock time"}.with_hint(
      "write 03:10, 03:10:30 or 2026-01-31T03:10");
}

Result<Nanos> parse_bound(std::string_view text, Nanos start, Nanos duration) {
  if (text.find(':') != std::string_view::npos) {
    return parse_clock_time(std::string{text}, start, duration);
  }
  const bool from_end = text.starts_with('-');
  const auto time = parse_time(text.substr(from_end ? 1 : 0));
  if (time) return from_end ? duration - *time : *time;
  return time.error().with_hint(
      "count from the start (90, 500ms, 5m) or the end (-30s), or give a clock time (15:00, "
      "2026-01-31T15:00)");
}

// A clock time that today has yet to reach means today, if the range begins today.
Result<Nanos> parse_end(std::string_view text, Nanos start, Nanos duration, Nanos from) {
  if (text.find(':') == std::string_view::npos) return parse_bound(text, start, duration);
  const Nanos skipped = std::clamp<Nanos>(from, 0, duration);
  TRY_VALUE(end, parse_clock_time(std::string{text}, start + skipped, duration - skipped));
  return skipped + end;
}

}  // namespace

Result<TimeRange> parse_time_range(std::string_view from, std::string_view to,
                                   Nanos start_unix_time, Nanos duration) {
  if (from.empty() && to.empty()) return TimeRange{0, duration};
  if (duration == 0) return usage_error("this input has no times, so it has no time ranges");
  const auto first = from.empty() ? Nanos{0} : parse_bound(from, start_unix_time, duration);
  if (!first) return usage_error("--from", first.error());
  const auto last = to.empty() ? duration : parse_end(to, start_unix_time, duration, *first);
  if (!last) return usage_error("--to", last.error());
  if (!from.empty() && !to.empty() && *first >= *last) {
    return usage_error("the time range ends before it begins").with_hint("swap its two ends");
  }
  return TimeRange{std::clamp<Nanos>(*first, 0, duration), std::clamp<Nanos>(*last, 0, duration)};
}

}  // namespace jvmbpf
