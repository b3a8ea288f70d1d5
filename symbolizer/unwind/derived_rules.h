// Unwind rules for code that has no table, worked out from its instructions.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "bpf/unwind/abi.h"

namespace jvmbpf {

// Holds from `offset` up to the next row's.
struct UnwindRow {
  std::uint32_t offset;
  unwind_rule rule;
};

struct UntabledCode {
  // How much code around the wanted part is of use, since functions reach into it.
  static constexpr std::size_t kBytesBefore = 96 << 10;
  static constexpr std::size_t kBytesAfter = 32 << 10;

  enum class Start { kAnywhere, kBetweenFunctions, kFunction };

  std::string_view bytes;
  Start start = Start::kAnywhere;  // What lies at the first byte.
  bool is_32_bit = false;
  std::optional<std::size_t> program_entry;
};

// The rows for the bytes from `from` to `to`. Offsets count from the first byte of the code, and
// the first is `from`. What the instructions leave in doubt is CFA_UNKNOWN.
std::vector<UnwindRow> derive_rules(const UntabledCode& code, std::size_t from, std::size_t to);

}  // namespace jvmbpf
