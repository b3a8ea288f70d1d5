#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/result.h"
#include "base/types.h"

namespace jvmbpf {

// Seconds, or a number with ns, us, ms, s, m, h or d: `60`, `1.5`, `500ms`. Never negative.
Result<Nanos> parse_time(std::string_view text);
// Bytes, or a number with k, m, g or t, which are powers of 1,024: `512k`, `1.5G`, `10MB`.
Result<std::uint64_t> parse_size(std::string_view text);

std::string format_duration(Nanos duration);    // "850 us", "1.25 s", "5m 03s".
std::string format_size(std::uint64_t bytes);   // "512 B", "1.50 MB".
std::string format_count(std::uint64_t count);  // "11,873".
// "1 sample", "1,200 samples".
std::string counted(std::uint64_t count, std::string_view noun);
// "2026-03-01T14:05:00", as --from reads it.
std::string format_local_time(Nanos unix_time);
// "12.3%". Only none is "0.0%" and only all is "100.0%", so rounding hides no loss.
std::string format_percent(std::uint64_t part, std::uint64_t whole);
// A value in an event's unit: "ns", "bytes", or a count of anything else.
std::string format_value(std::uint64_t value, std::string_view unit);

inline double to_seconds(Nanos duration) { return static_cast<double>(duration) / kSecond; }

// 0 when `whole` is 0.
inline double ratio(std::uint64_t part, std::uint64_t whole) {
  return whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
}

}  // namespace jvmbpf
