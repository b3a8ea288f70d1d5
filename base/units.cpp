#include "base/units.h"

#include <absl/strings/match.h>
#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <ctime>
#include <optional>
#include <span>

namespace jvmbpf {
namespace {

struct Unit {
  const char* suffix;
  double size;
};

constexpr Unit kTimeUnits[] = {{"ns", 1},   {"us", 1e3},    {"ms", 1e6},     {"s", 1e9},
                               {"m", 60e9}, {"h", 3'600e9}, {"d", 86'400e9}, {"", 1e9}};
constexpr Unit kSizeUnits[] = {{"B", 1},       {"KB", 0x1p10}, {"MB", 0x1p20}, {"GB", 0x1p30},
                               {"TB", 0x1p40}, {"", 1},        {"k", 0x1p10},  {"m", 0x1p20},
                               {"g", 0x1p30},  {"t", 0x1p40}};

std::optional<std::int64_t> parse_quantity(std::string_view text, std::span<const Unit> units) {
  double number = 0;
  const char* end = text.data() + text.size();
  const auto [suffix, error] = std::from_chars(text.data(), end, number, std::chars_format::fixed);
  if (error != std::errc{} || !(number >= 0)) return std::nullopt;
  for (const Unit& unit : units) {
    if (absl::EqualsIgnoreCase(std::string{suffix, end}, unit.suffix) &&
        number * unit.size < 0x1p61) {
      return std::llround(number * unit.size);
    }
  }
  return std::nullopt;
}

// Three digits, in the largest of the ascending `units` that fits.
std::string format_scaled(double value, std::span<const Unit> units) {
  std::size_t index = 0;
  while (index + 1 < units.size() && std::abs(value) >= units[index + 1].size * 0.9995) ++index;
  const double scaled = value / units[index].size;
  int decimals = 0;
  if (index > 0 && std::abs(scaled) < 99.95) decimals = std::abs(scaled) < 9.995 ? 2 : 1;
  return fmt::format("{:.{}f} {}", scaled, decimals, units[index].suffix);
}

}  // namespace

Result<Nanos> parse_time(std::string_view text) {
  if (const auto time = parse_quantity(text, kTimeUnits)) return *time;
  return Error{fmt::format("'{}' is not a time", text)}.with_hint(
      "give seconds or a unit, as in 60, 1.5, 500ms, 5m, 2h or 7d");
}

Result<std::uint64_t> parse_size(std::string_view text) {
  if (const auto size = parse_quantity(text, kSizeUnits)) return static_cast<std::uint64_t>(*size);
  return Error{fmt::format("'{}' is not a size", text)}.with_hint(
      "give bytes or a unit, as in 4096, 512k, 100M or 2G");
}

std::string format_duration(Nanos duration) {
  if (duration == 0) return "0 s";
  const Nanos seconds = duration / kSecond;
  if (seconds >= 3600) return fmt::format("{}h {:02}m", seconds / 3600, seconds / 60 % 60);
  if (seconds >= 120) return fmt::format("{}m {:02}s", seconds / 60, seconds % 60);
  return format_scaled(static_cast<double>(duration), std::span{kTimeUnits}.first(4));
}

std::string format_size(std::uint64_t bytes) {
  return format_scaled(static_cast<double>(bytes), std::span{kSizeUnits}.first(5));
}

std::string format_count(std::uint64_t count) {
  if (count < 1000) return std::to_string(count);
  return fmt::format("{},{:03}", format_count(count / 1000), count % 1000);
}

std::string counted(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", format_count(count), noun, count == 1 ? "" : "s");
}

std::string format_local_time(Nanos unix_time) {
  const std::time_t seconds = unix_time / kSecond;
  std::tm local{};
  std::string text(32, '\0');
  text.resize(std::strftime(text.data(), text.size(), "%FT%T", ::localtime_r(&seconds, &local)));
  return text;
}

std::string format_percent(std::uint64_t part, std::uint64_t whole) {
  double percent = 100 * ratio(part, whole);
  if (percent > 0 && percent < 0.05) return "<0.1%";
  if (part < whole) percent = std::min(percent, 99.9);
  return fmt::format("{:.1f}%", percent);
}

std::string format_value(std::uint64_t value, std::string_view unit) {
  if (unit == "ns") return format_duration(static_cast<Nanos>(value));
  return unit == "bytes" ? format_size(value) : format_count(value);
}

}  // namespace jvmbpf
