// Machine code, decoded as far as following control and values through it needs.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "bpf/unwind/architecture.h"

namespace jvmbpf {

// A bit for each general register by its number, then one for each vector register, then the flags.
using Registers = std::uint64_t;
constexpr int kFirstVectorRegister = 32;
constexpr Registers kFlagsRegister = Registers{1} << 63;

constexpr Registers general_register(unsigned number) { return Registers{1} << number; }
// The last two share a bit.
constexpr Registers vector_register(unsigned number) {
  return Registers{1} << (kFirstVectorRegister + (number < 31 ? number : 30));
}

struct Instruction {
  enum class Kind : std::uint8_t {
    kOther,
    kNop,
    kCopy,      // Also one that widens, or scales a compressed reference.
    kConstant,  // Sets a register to `operand`.
    kDivide,    // Of integers.
    kFence,     // Waits for earlier stores. Known only on x86-64.
    kBranch,    // Goes to `operand`, or on.
    kJump,      // Goes to `operand`.
    kCall,
    kReturn,
    kStop,  // An indirect jump, a trap, or bytes that are no instruction.
  };

  [[nodiscard]] std::uint32_t end() const { return offset + length; }
  [[nodiscard]] bool falls_through() const {
    return kind != Kind::kJump && kind != Kind::kReturn && kind != Kind::kStop;
  }

  Registers reads = 0;  // With `address`.
  Registers writes = 0;
  Registers address = 0;  // Those that say where in memory it loads or stores.
  std::uint32_t offset = 0;
  std::int32_t operand = 0;  // Targets are offsets, and may lie outside the code.
  std::uint8_t length = 0;
  Kind kind = Kind::kOther;
  bool loads = false;
  bool stores = false;
};

// Lengths and targets are exact. Registers are exact for the integer instructions that compilers
// mostly emit, and close for the rest.
struct InstructionSet {
  // Each byte of `code`, which may hold anything, belongs to one instruction.
  std::vector<Instruction> (*decode)(std::string_view code);
  Registers stack_pointer;
  Registers java_thread;    // Where HotSpot's compiled code keeps its JavaThread.
  Registers heap_base;      // And the base of compressed references.
  Registers java_argument;  // And a call's first argument.
};

extern const InstructionSet kX86Instructions;
extern const InstructionSet kArm64Instructions;

#ifdef JVMBPF_ARM64
inline const InstructionSet& kNativeInstructions = kArm64Instructions;
#else
inline const InstructionSet& kNativeInstructions = kX86Instructions;
#endif

}  // namespace jvmbpf
