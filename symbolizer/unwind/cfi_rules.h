// From what a table says of one address to the unwinder's rule.
#pragma once

#include <cstdint>

#include "bpf/unwind/abi.h"
#include "symbolizer/unwind/cfi_program.h"

namespace jvmbpf {

constexpr unwind_rule plain_rule(cfa_rule cfa) {
  return {.cfa = static_cast<__u8>(cfa), .return_register = NO_REGISTER};
}

constexpr unwind_rule signal_rule(bool is_32_bit, std::int32_t saved_sp) {
  unwind_rule rule = plain_rule(CFA_SIGNAL);
  rule.cfa_offset = saved_sp;
  if (is_32_bit) rule.flags = RULE_32_BIT;
  return rule;
}

// Where a register is saved, or kElsewhere if no rule can say it. `fp` is the DWARF number of the
// frame pointer, which is the only base that one can have.
SavedAt usable_place(const CfiState& state, std::uint64_t number, unsigned fp = REG_FP);
// Fills in how to find the CFA, with the register's DWARF number. False if no rule can say it.
bool read_cfa(const CfiState& state, unwind_rule& rule);

// Each architecture has its own of these two.
unwind_rule rule_of(const CfiState& state, std::uint64_t return_column, bool is_32_bit);
unwind_rule go_rule(std::int32_t frame_size, bool is_32_bit);

}  // namespace jvmbpf
