// The forms are in CPython's Objects/lnotab_notes.txt and InternalDocs/code_objects.md.

#include "symbolizer/python/line_table.h"

#include <string_view>

namespace jvmbpf {
namespace {

// Pairs of steps in bytes and in lines, each up to where a line begins.
std::int64_t line_in_3_9(std::string_view table, std::int64_t line, std::int64_t offset) {
  for (; table.size() >= 2; table.remove_prefix(2)) {
    offset -= static_cast<std::uint8_t>(table[0]);
    if (offset < 0) break;
    line += static_cast<std::int8_t>(table[1]);
  }
  return line;
}

// Pairs of a range's size in bytes, and the step to its line.
std::int64_t line_in_3_10(std::string_view table, std::int64_t line, std::int64_t offset) {
  for (; table.size() >= 2; table.remove_prefix(2)) {
    const auto step = static_cast<std::int8_t>(table[1]);
    if (step != INT8_MIN) line += step;
    offset -= static_cast<std::uint8_t>(table[0]);
    if (offset < 0) return step != INT8_MIN ? line : 0;
  }
  return 0;
}

std::int64_t signed_varint(std::string_view bytes) {
  std::int64_t value = 0;
  for (std::size_t i = 0; i < bytes.size() && i < 6; ++i) {
    value |= std::int64_t{bytes[i] & 0x3f} << 6 * i;
    if ((bytes[i] & 0x40) == 0) break;
  }
  return value % 2 != 0 ? -(value / 2) : value / 2;
}

// An entry begins with its only byte that has the high bit, and that tells its form and its length.
std::int64_t line_in_locations(std::string_view table, std::int64_t line, std::int64_t unit) {
  constexpr int kSameLine = 10, kNoColumns = 13, kNoLocation = 15;
  for (std::size_t at = 0; at < table.size(); ++at) {
    if ((table[at] & 0x80) == 0) continue;
    const int form = table[at] >> 3 & 15;
    if (form >= kSameLine && form < kNoLocation)
      line += form < kNoColumns ? form - kSameLine : signed_varint(table.substr(at + 1));
    unit -= (table[at] & 7) + 1;
    if (unit < 0) return form != kNoLocation ? line : 0;
  }
  return 0;
}

}  // namespace

std::uint32_t PythonLineTable::line_of(std::uint32_t instruction) const {
  const std::int64_t line = minor >= 11   ? line_in_locations(bytes, first_line, instruction)
                            : minor == 10 ? line_in_3_10(bytes, first_line, instruction * 2LL)
                                          : line_in_3_9(bytes, first_line, instruction);
  return line > 0 && line <= INT32_MAX ? static_cast<std::uint32_t>(line) : 0;
}

}  // namespace jvmbpf
