// Splits an x86-64 instruction into its fields. Debian has no static archive of Zydis, so the
// program can't link it; the tests compare this with it.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace jvmbpf {

struct X86Encoding {
  static constexpr std::uint8_t kNone = 0xff;

  std::int64_t immediate = 0;
  std::int32_t displacement = 0;
  std::uint8_t length = 0;
  std::uint8_t map = 0;  // 0 for one-byte opcodes, then 0f, 0f 38, 0f 3a.
  std::uint8_t opcode = 0;
  std::uint8_t prefix = 0;  // The one that selects an operation: 0, 0x66, 0xf2 or 0xf3.
  // Register numbers, with their extensions. Either `rm` is one, or the operand is in memory.
  std::uint8_t reg = kNone, rm = kNone, base = kNone, index = kNone;
  std::uint8_t vex_source = kNone;
  std::uint8_t opcode_register = 0;  // For an opcode that has it in its low bits.
  bool in_memory = false;
};

// Nothing if `bytes` do not begin with a whole instruction.
std::optional<X86Encoding> split_x86_instruction(std::string_view bytes);

}  // namespace jvmbpf
