// From what libdw says of one address to the unwinder's rule.
#pragma once

#include <elfutils/libdw.h>

#include <cstdint>

#include "bpf/unwind/abi.h"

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

// Where the caller's value of a register is.
struct SavedAt {
  enum { kUndefined, kUnchanged, kCfa, kFramePointer, kRegister, kElsewhere } place;
  std::int32_t value = 0;  // An offset, or the register's DWARF number.
};

// `fp` is the DWARF number of the frame pointer.
SavedAt saved_at(Dwarf_Frame* frame, int number, int fp = REG_FP);
// Fills in how to find the CFA, with the register's DWARF number. False if no rule can say it.
bool read_cfa(Dwarf_Frame* frame, unwind_rule& rule);

// Each architecture has its own of these two.
unwind_rule rule_of(Dwarf_Frame* frame, int return_column, bool is_32_bit);
unwind_rule go_rule(std::int32_t frame_size, bool is_32_bit);

}  // namespace jvmbpf
