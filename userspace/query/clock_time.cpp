#include "userspace/query/clock_time.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <fmt/core.h>
#include <re2/re2.h>

#include <algorithm>
#include <ctime>
#include <optional>
#include <string>

namespace jvmbpf {
namespace {

constexpr absl::Duration kOneDay = absl::Hours(24);

struct WrittenTime {
  absl::Time time;  // Read as UTC if it has no offset, and on 1 January 1970 if it has no date.
  bool has_date, has_offset;
};

std::optional<WrittenTime> read_iso_time(std::string_view text) {
  std::string plain =
      absl::StrReplaceAll(absl::AsciiStrToUpper(std::string{text}), {{",", "."}, {"UTC", "Z"}});
  // The end of a day.
  static const RE2 midnight{"(^|[T ])24(:00(?::00)?(?:$|[-+Z ]))"};
  const absl::Duration extra =
      RE2::Replace(&plain, midnight, "\\100\\2") ? kOneDay : absl::Hours(0);
  for (const std::string format :
       {"%H:%M:%E*S", "%H:%M", "%E4Y-%m-%d%ET%H:%M:%E*S", "%E4Y-%m-%d%ET%H:%M", "%E4Y-%m-%d%ET%H",
        "%E4Y-%m-%d %H:%M:%E*S", "%E4Y-%m-%d %H:%M", "%E4Y-%m-%d", "%E4Y%m%d%ET%H%M%E*S",
        "%E4Y%m%d%ET%H%M", "%E4Y%m%d%ET%H"}) {
    for (const bool has_offset : {false, true}) {
      absl::Time time;
      if (absl::ParseTime(has_offset ? format + " %Ez" : format, plain, &time, nullptr)) {
        return WrittenTime{time + extra, format.starts_with("%E4Y"), has_offset};
      }
    }
  }
  return std::nullopt;
}

// From libc, as the times that reports show are: Abseil takes a rule in TZ for UTC.
absl::Duration local_offset_at(absl::Time time) {
  const std::time_t seconds = absl::ToTimeT(time);
  std::tm local{};
  ::localtime_r(&seconds, &local);
  return absl::Seconds(local.tm_gmtoff);
}

// Nothing in the hour that the clocks skip.
std::optional<ClockTime> moments_of(absl::Time written, bool has_offset) {
  if (has_offset) return ClockTime{written, written};
  std::optional<ClockTime> moments;
  for (const absl::Time near : {written - kOneDay, written + kOneDay}) {
    const absl::Time moment = written - local_offset_at(near);
    if (moment + local_offset_at(moment) != written) continue;
    moments = ClockTime{moments ? moments->first : moment, moment};
  }
  return moments;
}

}  // namespace

bool is_clock_time(std::string_view text) {
  static const RE2 pattern{R"(:|^\d{4}-|^\d{8}[Tt])"};
  return RE2::PartialMatch({text.data(), text.size()}, pattern);
}

absl::Duration distance_from_range(absl::Time time, absl::Time from, absl::Time to) {
  return std::max({from - time, time - to, absl::ZeroDuration()});
}

Result<ClockTime> parse_clock_time(std::string_view text, absl::Time from, absl::Time to) {
  const auto written = read_iso_time(text);
  if (!written) {
    return Error{fmt::format("'{}' is no clock time, or no such date exists", text)}.with_hint(
        "write 03:10, 03:10:30, 2026-01-31T03:10 or 2026-01-31T03:10+01:00");
  }
  if (written->has_date) {
    if (const auto moments = moments_of(written->time, written->has_offset)) return *moments;
    return Error{fmt::format("the clocks here skipped '{}'", text)}.with_hint(
        "give a time before or after the change, or add an offset such as +01:00");
  }
  const auto distance = [&](const ClockTime& moments) {
    return std::min(distance_from_range(moments.first, from, to),
                    distance_from_range(moments.last, from, to));
  };
  const absl::Time near_end = written->time + absl::Floor(to - absl::UnixEpoch(), kOneDay);
  ClockTime best{absl::InfinitePast(), absl::InfinitePast()};
  for (int days = -3; days <= 2;
       ++days) {  // An offset can move it by a day, and a day can lack it.
    const auto moments = moments_of(near_end + days * kOneDay, written->has_offset);
    if (moments && distance(*moments) <= distance(best)) best = *moments;
  }
  return best;
}

}  // namespace jvmbpf
