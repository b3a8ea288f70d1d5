#include <algorithm>

#include "symbolizer/unwind/cfi_rules.h"
#include "symbolizer/unwind/derived_rules.h"

namespace jvmbpf {

// The walker itself follows arm64's instructions. Only the program's entry needs a rule: ld.so's
// and musl's have no table, and end with their first jump.
std::vector<UnwindRow> derive_rules(const UntabledCode& code, std::size_t from, std::size_t to) {
  constexpr std::size_t kLongestEntryCode = 96;
  const auto row = [](std::size_t offset, cfa_rule cfa) {
    return UnwindRow{static_cast<std::uint32_t>(offset), plain_rule(cfa)};
  };
  const std::size_t entry = code.program_entry.value_or(to);
  std::size_t end = entry;
  while (end < entry + kLongestEntryCode && end + 4 <= code.bytes.size()) {
    const auto opcode = static_cast<unsigned char>(code.bytes[end + 3]);
    end += 4;
    if ((opcode & 0xfc) == 0x14 || opcode == 0xd6) break;  // b, or br and its kin.
  }
  if (entry >= to || end <= from) return {row(from, CFA_NO_TABLE)};
  std::vector<UnwindRow> rows;
  if (from < entry) rows.push_back(row(from, CFA_NO_TABLE));
  rows.push_back(row(std::max(from, entry), CFA_ROOT));
  if (end < to) rows.push_back(row(end, CFA_NO_TABLE));
  return rows;
}

}  // namespace jvmbpf
