// An x86 instruction, reduced to what it does to the stack and to the flow of control.
#pragma once

#include <cstdint>
#include <string_view>

#include "bpf/unwind/abi.h"

namespace jvmbpf {

struct X86Instruction {
  enum Kind : std::uint8_t {
    kInvalid,
    kOther,
    kNop,
    kTrap,
    kPush,   // Of `reg`, if it is a register.
    kPop,    // Likewise.
    kMove,   // reg = base + value
    kLoad,   // reg = [base + value]
    kStore,  // [base + value] = reg
    kAlignSp,
    kCompareSp,  // With `reg`.
    kLeave,
    kClearFp,
    kSetCloneNumber,
    kSystemCall,
    kCall,  // These three go `value` bytes from their end.
    kJump,
    kBranch,
    kIndirectCall,
    kIndirectJump,
    kJumpThroughGot,
    kReturn,  // Pops `value` bytes of arguments.
  };

  Kind kind = kInvalid;
  std::uint8_t length = 1;
  std::uint8_t reg = NO_REGISTER;
  std::uint8_t base = NO_REGISTER;
  std::uint16_t written = 0;  // A bit for each `user_register` that changes in some other way.
  std::int32_t value = 0;

  // Whether the next instruction is never reached from this one.
  [[nodiscard]] bool ends_block() const {
    return kind == kInvalid || kind == kTrap || kind == kJump || kind >= kIndirectJump;
  }
};

X86Instruction decode_x86(std::string_view code, bool is_32_bit);

}  // namespace jvmbpf
