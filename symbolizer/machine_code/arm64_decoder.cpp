// What arm64 instructions do with control, registers and memory.
#include <bit>
#include <cstring>

#include "symbolizer/machine_code/instruction.h"

namespace jvmbpf {
namespace {

constexpr unsigned kArm64HeapBase = 27;
constexpr Registers kArm64Sp = general_register(31);

class Arm64Meaning {
 public:
  Arm64Meaning(std::uint32_t word, Instruction& out) : word_(word), out_(out) {}

  void describe() {
    if (is(0x1c000000, 0x10000000)) return describe_with_immediate();
    if (is(0x1c000000, 0x14000000)) return describe_control();
    if (is(0x0a000000, 0x08000000)) return describe_memory_access();
    if (is(0x0e000000, 0x0a000000)) return describe_with_registers();
    if (is(0x0e000000, 0x0e000000) || is(0x1e000000, 0x04000000)) return describe_vector();
    out_.kind = Kind::kStop;
  }

 private:
  using Kind = Instruction::Kind;

  [[nodiscard]] bool is(std::uint32_t mask, std::uint32_t value) const {
    return (word_ & mask) == value;
  }
  [[nodiscard]] unsigned bits(int lowest, int count) const {
    return word_ >> lowest & ((1U << count) - 1);
  }
  [[nodiscard]] bool bit(int number) const { return bits(number, 1) != 0; }
  // Register 31 is zero, or in some places the stack pointer.
  [[nodiscard]] Registers x_or_sp(int lowest) const { return general_register(bits(lowest, 5)); }
  [[nodiscard]] Registers x(int lowest) const { return x_or_sp(lowest) & ~kArm64Sp; }
  [[nodiscard]] Registers v(int lowest) const { return vector_register(bits(lowest, 5)); }
  static Registers flags_if(bool used) { return used ? kFlagsRegister : 0; }

  void go(Kind kind, int lowest, int count) {
    const auto words =
        static_cast<std::int32_t>(bits(lowest, count) << (32 - count)) >> (32 - count);
    out_.kind = kind;
    out_.operand = static_cast<std::int32_t>(out_.offset + 4 * static_cast<std::uint32_t>(words));
  }
  void set(std::uint32_t value) {
    out_.kind = Kind::kConstant;
    out_.operand = static_cast<std::int32_t>(value);
  }

  // The constant of a logical operation, if it repeats every 32 bits and no sooner; or 0.
  [[nodiscard]] std::uint32_t rotated_ones() const {
    if (bit(22) || bits(10, 6) > 30) return 0;
    return std::rotr((2U << bits(10, 6)) - 1, static_cast<int>(bits(16, 5)));
  }

  void describe_with_immediate() {
    out_.writes = x(0);
    out_.reads = x(5);
    switch (bits(23, 3)) {
      case 2:  // add, sub
        out_.reads = x_or_sp(5);
        out_.writes = bit(29) ? x(0) | kFlagsRegister : x_or_sp(0);
        return;
      case 4:  // and, orr, eor, ands
        out_.writes |= flags_if(bits(29, 2) == 3);
        if (bits(29, 2) == 1 && out_.reads == 0) set(rotated_ones());
        return;
      case 5: {  // movn, movz, movk
        const auto value =
            static_cast<std::uint32_t>(std::uint64_t{bits(5, 16)} << 16 * bits(21, 2));
        out_.reads = bits(29, 2) == 3 ? x(0) : 0;
        if (bits(29, 2) != 3) set(bit(30) ? value : ~value);
        return;
      }
      case 6:  // Bit fields: sxtw and lsl #3 among them.
        if (bits(29, 2) == 1) out_.reads |= x(0);
        if (is(0xfffffc00, 0x93407c00) || is(0xfffffc00, 0xd37df000)) out_.kind = Kind::kCopy;
        return;
      case 7:  // extr
        out_.reads |= x(16);
        return;
      default:  // adr, adrp
        out_.reads = 0;
    }
  }

  void describe_control() {
    if (is(0x7c000000, 0x14000000)) return go(bit(31) ? Kind::kCall : Kind::kJump, 0, 26);
    if (is(0xff000000, 0x54000000)) {
      out_.reads = kFlagsRegister;
      return go(bits(0, 4) < 14 ? Kind::kBranch : Kind::kJump, 5, 19);
    }
    if (is(0x7c000000, 0x34000000)) {  // cbz, tbz
      out_.reads = x(0);
      return go(Kind::kBranch, 5, bit(25) ? 14 : 19);
    }
    if (is(0xfe000000, 0xd6000000)) {
      out_.reads = x(5);
      out_.kind = bit(21) ? Kind::kCall : bit(22) ? Kind::kReturn : Kind::kStop;
    } else if (is(0xff000000, 0xd4000000)) {
      out_.kind = Kind::kStop;
    } else if (word_ == 0xd503201f) {
      out_.kind = Kind::kNop;
    } else if (is(0xffffffe0, 0xd50b7420)) {  // dc zva
      out_.reads = out_.address = x(0);
      out_.stores = true;
    }
  }

  void describe_memory_access() {
    const bool is_vector = bit(26);
    Registers data = is_vector ? v(0) : x(0);
    out_.address = x_or_sp(5);
    out_.loads = bit(22);
    bool updates_base = false;
    if (is(0x3b000000, 0x18000000)) {  // A literal.
      out_.address = 0;
      out_.loads = true;
    } else if (is(0x38000000, 0x28000000)) {  // A pair.
      data |= is_vector ? v(10) : x(10);
      updates_base = bit(23);
    } else if (is(0x3f200c00, 0x38200000) || is(0x3fa00000, 0x08a00000)) {  // An atomic update.
      out_.reads = out_.address | x(16) | (bit(29) ? 0 : x(0));
      out_.writes = bit(29) ? x(0) : x(16);
      out_.loads = out_.stores = true;
      return;
    } else if (is(0x38000000, 0x38000000)) {
      out_.loads |= !is_vector && bit(23);
      if (is(0xc4c00000, 0xc0800000)) data = 0;  // A prefetch.
      if (is(0x01200c00, 0x00200800)) out_.address |= x(16);
      updates_base = is(0x01200400, 0x00000400);
    } else if (is_vector) {
      updates_base = bit(23);
    } else if (is(0x00c00000, 0)) {  // An exclusive store, with its status.
      out_.writes = x(16);
    }
    out_.stores = !out_.loads;
    out_.reads = out_.address | (out_.stores ? data : 0);
    out_.writes |= (out_.loads ? data : 0) | (updates_base ? x_or_sp(5) : 0);
  }

  void describe_with_registers() {
    out_.reads = x(5) | x(16);
    out_.writes = x(0);
    if (is(0x1f000000, 0x0a000000)) {  // Logical.
      out_.writes |= flags_if(bits(29, 2) == 3);
      if (is(0x7fe0ffe0, 0x2a0003e0)) out_.kind = Kind::kCopy;
    } else if (is(0x1f000000, 0x0b000000)) {  // add, sub
      out_.writes |= flags_if(bit(29));
      if (is(0x60000000, 0) && bits(5, 5) == kArm64HeapBase) out_.kind = Kind::kCopy;
    } else if (bit(24)) {  // Multiply and add.
      out_.reads |= x(10);
    } else if (is(0x1fe00000, 0x1a400000)) {  // ccmp
      out_.reads = x(5) | (bit(11) ? 0 : x(16)) | kFlagsRegister;
      out_.writes = kFlagsRegister;
    } else if (is(0x5fe00000, 0x5ac00000)) {  // rev, clz
      out_.reads = x(5);
    } else if (is(0x7fe0f800, 0x1ac00800)) {
      out_.kind = Kind::kDivide;
    } else if (!is(0x1fe00000, 0x1ac00000)) {  // csel, adc
      out_.reads |= kFlagsRegister;
    }
  }

  void describe_vector() {
    out_.reads = v(5) | v(16);
    out_.writes = v(0);
    if (is(0x5f20fc00, 0x1e200000)) {  // To or from an integer.
      const bool from_general = bits(17, 2) == 1 || bits(16, 3) == 7;
      out_.reads = from_general ? x(5) : v(5);
      out_.writes = from_general ? v(0) : x(0);
    } else if (is(0x5f203c00, 0x1e202000)) {  // fcmp
      out_.writes = kFlagsRegister;
    } else if (is(0xbfe0ec00, 0x0e002c00)) {  // smov, umov
      out_.reads = v(5);
      out_.writes = x(0);
    } else if (is(0xbfe0ec00, 0x0e000c00)) {  // dup, ins
      out_.reads = x(5);
    }
  }

  std::uint32_t word_;
  Instruction& out_;
};

std::vector<Instruction> decode_arm64(std::string_view code) {
  std::vector<Instruction> instructions;
  instructions.reserve(code.size() / 4 + 1);
  for (std::uint32_t offset = 0; offset < code.size(); offset += 4) {
    const std::string_view bytes = code.substr(offset, 4);
    std::uint32_t word = 0;  // Which is no instruction.
    if (bytes.size() == 4) std::memcpy(&word, bytes.data(), 4);
    instructions.push_back({.offset = offset, .length = static_cast<std::uint8_t>(bytes.size())});
    Arm64Meaning{word, instructions.back()}.describe();
  }
  return instructions;
}

}  // namespace

constinit const InstructionSet kArm64Instructions{.decode = decode_arm64,
                                                  .stack_pointer = kArm64Sp,
                                                  .java_thread = general_register(28),
                                                  .heap_base = general_register(kArm64HeapBase),
                                                  .java_argument = general_register(1)};

}  // namespace jvmbpf
