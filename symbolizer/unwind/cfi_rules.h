// From what libdw says of one address to the unwinder's rule.
#pragma once

#include <elfutils/libdw.h>

#include <cstdint>

#include "bpf/abi.h"

namespace jvmbpf {

constexpr unwind_rule plain_rule(cfa_rule cfa) {
  return {.cfa = static_cast<__u8>(cfa), .return_register = NO_REGISTER};
}

// Where the caller's value of a register is.
struct SavedAt {
  enum { kUndefined, kUnchanged, kCfa, kFramePointer, kRegister, kElsewhere } place;
  std::int32_t value = 0;  // An offset, or the register's number.
};

SavedAt saved_at(Dwarf_Frame* frame, int number);
// Fills in how to find the CFA. False if no rule can say it.
bool read_cfa(Dwarf_Frame* frame, unwind_rule& rule);

// Each architecture has its own of these two.
unwind_rule rule_of(Dwarf_Frame* frame, int return_column);
unwind_rule go_rule(std::int32_t frame_size, bool switches_stacks);

}  // namespace jvmbpf
