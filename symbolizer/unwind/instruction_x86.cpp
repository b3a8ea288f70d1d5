#include "symbolizer/unwind/instruction_x86.h"

#include <array>

#include "symbolizer/machine_code/x86_encoding.h"

namespace jvmbpf {
namespace {

// What each opcode writes of the general registers, sixteen to a row. Capitals write one byte.
//   r  ModRM's reg   m  ModRM's rm   x  both   o  the register in the opcode
//   a  some of rax, rcx and rdx      s  those of a string   g  it depends on ModRM's reg
constexpr std::string_view kOneByteWrites =
    "MmRraa..MmRraa.."
    "MmRraa..MmRraa.."
    "MmRraa..MmRraa.."
    "MmRraa.........."
    "................"
    "................"
    "...r.....r.rssss"
    "................"
    "gg.g..XxMmRrmr.."
    ".oooooooaa.....a"
    "aa..ssss..ssssss"
    "OOOOOOOOoooooooo"
    "Mm....Mm........"
    "MmMm...a.......a"
    "aaa.aa......aa.."
    "......gg......gg";
constexpr std::string_view kTwoByteWrites =
    ".arr............"
    "................"
    "............gg.."
    ".aaa............"
    "rrrrrrrrrrrrrrrr"
    "r..............."
    "................"
    "..............g."
    "................"
    "MMMMMMMMMMMMMMMM"
    "..g.mm.....mmm.r"
    "gg.m..rrr.gmrrrr"
    "Xx...r.goooooooo"
    ".......r........"
    "................"
    "................";
static_assert(kOneByteWrites.size() == 256 && kTwoByteWrites.size() == 256);

constexpr unsigned kScratchRegisters = 1 << REG_AX | 1 << REG_CX | 1 << REG_DX;

// From its number in an instruction.
std::uint8_t user_register_of(unsigned number) {
  constexpr std::array<std::uint8_t, 8> kFirstEight{REG_AX, REG_CX, REG_DX, REG_BX,
                                                    REG_SP, REG_BP, REG_SI, REG_DI};
  if (number >= USER_REGISTERS) return NO_REGISTER;
  return number < 8 ? kFirstEight[number] : static_cast<std::uint8_t>(number);
}

class X86Reducer {
 public:
  X86Reducer(std::string_view code, bool is_32_bit) : code_(code), is_32_bit_(is_32_bit) {}
  X86Instruction reduce();

 private:
  using enum X86Instruction::Kind;

  std::size_t take_prefixes();
  [[nodiscard]] unsigned bit_of(unsigned number, bool is_byte = false) const;
  [[nodiscard]] unsigned written_by_group() const;
  [[nodiscard]] unsigned written() const;
  [[nodiscard]] X86Instruction as(X86Instruction::Kind kind, unsigned reg = NO_REGISTER,
                                  unsigned base = NO_REGISTER, std::int64_t value = 0) const;
  [[nodiscard]] X86Instruction as_other(X86Instruction::Kind kind = kOther) const;
  [[nodiscard]] X86Instruction reduce_call() const;
  [[nodiscard]] X86Instruction reduce_indirect() const;
  [[nodiscard]] X86Instruction reduce_data() const;
  [[nodiscard]] X86Instruction reduce_one_byte() const;
  [[nodiscard]] X86Instruction reduce_two_bytes() const;

  std::string_view code_;
  bool is_32_bit_;
  unsigned rex_ = 0;
  bool is_narrow_ = false;
  bool is_thread_local_ = false;
  X86Encoding fields_;
};

std::size_t X86Reducer::take_prefixes() {
  constexpr std::string_view kPrefixes = "\x26\x2e\x36\x3e\x64\x65\x66\x67\xf0\xf2\xf3";
  std::size_t count = 0;
  for (; count < code_.size() && count < 15; ++count) {
    const auto byte = static_cast<unsigned char>(code_[count]);
    const bool is_rex = !is_32_bit_ && byte >> 4 == 4;
    if (!is_rex && kPrefixes.find(code_[count]) == std::string_view::npos) break;
    rex_ = is_rex ? byte : 0;
    is_narrow_ |= byte == 0x66;
    is_thread_local_ |= byte == 0x64 || byte == 0x65;
  }
  return count;
}

unsigned X86Reducer::bit_of(unsigned number, bool is_byte) const {
  if (number >= USER_REGISTERS) return 0;
  return 1U << user_register_of(is_byte && rex_ == 0 ? number & 3 : number);  // ah to bh
}

unsigned X86Reducer::written_by_group() const {
  const unsigned operation = fields_.reg & 7;
  const unsigned rm = bit_of(fields_.rm, fields_.opcode % 2 == 0);
  const bool is_scalar = fields_.prefix == 0xf2 || fields_.prefix == 0xf3;
  if (fields_.map == 0 && fields_.opcode <= 0x83) return operation == 7 ? 0 : rm;
  if (fields_.map == 0 && fields_.opcode >= 0xfe) return operation <= 1 ? rm : 0;
  if (fields_.map == 0) return operation <= 1 ? 0 : operation <= 3 ? rm : kScratchRegisters;
  if (fields_.opcode <= 0x2d) return is_scalar ? bit_of(fields_.reg) : 0;
  if (fields_.opcode == 0x7e) return is_scalar ? 0 : bit_of(fields_.rm);
  if (fields_.opcode == 0xa2) return kScratchRegisters | 1 << REG_BX;  // cpuid
  if (fields_.opcode == 0xba) return operation == 4 ? 0 : bit_of(fields_.rm);
  return rm | kScratchRegisters;
}

unsigned X86Reducer::written() const {
  const unsigned opcode = fields_.opcode;
  const bool is_vex = fields_.vex_source != X86Encoding::kNone;
  if (fields_.map == 2 && opcode >= 0xf0 && opcode <= 0xf7) {  // movbe, crc32, and those on bits.
    if (opcode == 0xf1 && fields_.prefix != 0xf2) return 0;
    return (opcode == 0xf3 ? 0 : bit_of(fields_.reg)) |
           (opcode == 0xf3 || opcode == 0xf6 ? bit_of(fields_.vex_source) : 0);
  }
  if (fields_.map == 3 && opcode >= 0x14 && opcode <= 0x17) return bit_of(fields_.rm);
  if (fields_.map == 3 && opcode == 0xf0) return bit_of(fields_.reg);
  if (fields_.map == 3 && (opcode == 0x61 || opcode == 0x63)) return 1 << REG_CX;
  if (fields_.map > 1) return 0;
  if (is_vex && (opcode >> 4 == 4 || opcode >> 4 == 9)) {  // On mask registers.
    return opcode == 0x93 ? bit_of(fields_.reg) : 0;
  }
  const char writes = (fields_.map == 0 ? kOneByteWrites : kTwoByteWrites)[opcode];
  const bool is_byte = writes >= 'A' && writes <= 'Z';
  switch (writes | 0x20) {
    case 'r':
      return bit_of(fields_.reg, is_byte);
    case 'm':
      return bit_of(fields_.rm, is_byte);
    case 'x':
      return bit_of(fields_.reg, is_byte) | bit_of(fields_.rm, is_byte);
    case 'o':
      return bit_of(fields_.opcode_register, is_byte) | (opcode >> 4 == 9 ? 1 << REG_AX : 0);
    case 'a':
      return kScratchRegisters;
    case 's':
      return kScratchRegisters | 1 << REG_SI | 1 << REG_DI;
    case 'g':
      return written_by_group();
    default:
      return 0;
  }
}

X86Instruction X86Reducer::as(X86Instruction::Kind kind, unsigned reg, unsigned base,
                              std::int64_t value) const {
  // Padding in 32-bit code moves a register to itself.
  if (kind == kMove && reg == base && value == 0) kind = kNop;
  return {kind,
          fields_.length,
          user_register_of(reg),
          user_register_of(base),
          0,
          static_cast<std::int32_t>(value)};
}

X86Instruction X86Reducer::as_other(X86Instruction::Kind kind) const {
  return {.kind = kind, .length = fields_.length, .written = static_cast<std::uint16_t>(written())};
}

// 32-bit code finds its own address by a call to the next instruction, or to a thunk, after which
// it at once adds the GOT's offset.
X86Instruction X86Reducer::reduce_call() const {
  if (fields_.immediate == 0) return as(kPush);
  const std::string_view next = code_.substr(fields_.length);
  const auto byte = [&](std::size_t i) { return static_cast<unsigned char>(next[i]); };
  if (is_32_bit_ && next.size() >= 2 &&
      (byte(0) == 0x05 || (byte(0) == 0x81 && byte(1) >> 3 == 0x18 && byte(1) != 0xc4))) {
    return as(kOther);
  }
  return as(kCall, NO_REGISTER, NO_REGISTER, fields_.immediate);
}

X86Instruction X86Reducer::reduce_indirect() const {
  constexpr unsigned kEbx = 3;
  const bool is_got_slot = fields_.in_memory && fields_.index == X86Encoding::kNone &&
                           (fields_.base == X86Encoding::kNone ||
                            (is_32_bit_ && fields_.base == kEbx && fields_.displacement != 0));
  switch (fields_.reg & 7) {
    case 0:
    case 1:
      return as_other();
    case 2:
      return as(kIndirectCall);
    case 4:
      return as(is_got_slot ? kJumpThroughGot : kIndirectJump);
    case 6:
      return as(is_narrow_ ? kInvalid : kPush, fields_.rm);
    default:
      return as(kInvalid);
  }
}

// Moves and sums, of which only those of whole registers can hold a place on the stack.
X86Instruction X86Reducer::reduce_data() const {
  constexpr unsigned kSp = 4, kBp = 5, kAdd = 0, kAnd = 4, kSub = 5;
  constexpr std::int64_t kClone = 56, kClone32 = 120, kClone3 = 435;
  const auto [opcode, reg, rm] = std::array{fields_.opcode, fields_.reg, fields_.rm};
  if ((opcode == 0x31 || opcode == 0x33) && reg == kBp && rm == kBp) return as_other(kClearFp);
  if (((opcode == 0xb0 || opcode == 0xb8) && fields_.opcode_register == 0) &&
      (fields_.immediate == (is_32_bit_ ? kClone32 : kClone) || fields_.immediate == kClone3)) {
    return as_other(kSetCloneNumber);
  }
  if (is_32_bit_ ? is_narrow_ : (rex_ & 8) == 0) return as_other();
  const bool in_register = !fields_.in_memory;
  const bool is_plain_address = fields_.base != X86Encoding::kNone &&
                                fields_.index == X86Encoding::kNone && !is_thread_local_;
  if (opcode == 0x89 && in_register) return as(kMove, rm, reg);
  if (opcode == 0x8b && in_register) return as(kMove, reg, rm);
  if (is_plain_address && (opcode == 0x89 || opcode == 0x8b || opcode == 0x8d)) {
    const auto kind = opcode == 0x89 ? kStore : opcode == 0x8b ? kLoad : kMove;
    return as(kind, reg, fields_.base, fields_.displacement);
  }
  if ((opcode == 0x81 || opcode == 0x83) && in_register) {
    if ((reg & 7) == kAdd) return as(kMove, rm, rm, fields_.immediate);
    if ((reg & 7) == kSub) return as(kMove, rm, rm, -fields_.immediate);
    if ((reg & 7) == kAnd && rm == kSp) return as(kAlignSp);
  }
  if ((opcode == 0x39 || opcode == 0x3b) && in_register && (reg == kSp || rm == kSp)) {
    return as(kCompareSp, reg == kSp ? rm : reg);
  }
  return as_other();
}

X86Instruction X86Reducer::reduce_one_byte() const {
  const unsigned opcode = fields_.opcode;
  if (opcode >> 4 == 5) {
    return as(is_narrow_ ? kInvalid : opcode < 0x58 ? kPush : kPop, fields_.opcode_register);
  }
  if (opcode >> 4 == 7 || opcode >> 2 == 0xe0 >> 2) {
    return as(kBranch, NO_REGISTER, NO_REGISTER, fields_.immediate);
  }
  switch (opcode) {
    case 0x68:
    case 0x6a:
    case 0x9c:
      return as(is_narrow_ ? kInvalid : kPush);
    case 0x8f:
    case 0x9d:
      return as(is_narrow_ || (opcode == 0x8f && (fields_.reg & 7) != 0) ? kInvalid : kPop,
                fields_.rm);
    case 0x90:
      if (fields_.opcode_register != 0) {  // xchg %rax, %r8
        return {.kind = kOther, .length = fields_.length, .written = 1 << REG_AX | 1 << REG_8};
      }
      return as(fields_.prefix == 0xf3 ? kOther : kNop);
    case 0xc2:
    case 0xc3:
      return as(kReturn, NO_REGISTER, NO_REGISTER, fields_.immediate);
    case 0xc8:  // enter, and the far returns.
    case 0xca:
    case 0xcb:
    case 0xcf:
      return as(kInvalid);
    case 0xc9:
      return as(kLeave);
    case 0xcc:
    case 0xf4:
      return as(kTrap);
    case 0xcd:
      return as(fields_.immediate == -128 ? kSystemCall : kTrap);
    case 0xe8:
      return reduce_call();
    case 0xe9:
    case 0xeb:
      return as(kJump, NO_REGISTER, NO_REGISTER, fields_.immediate);
    case 0xff:
      return reduce_indirect();
    default:
      return reduce_data();
  }
}

X86Instruction X86Reducer::reduce_two_bytes() const {
  const unsigned opcode = fields_.opcode;
  if (opcode >> 4 == 8) return as(kBranch, NO_REGISTER, NO_REGISTER, fields_.immediate);
  if (opcode == 0x05) return as(kSystemCall);
  if (opcode == 0x0b || opcode == 0xb9 || opcode == 0xff) return as(kTrap);
  if (opcode == 0x1f) return as(kNop);
  if ((opcode & 0xf6) == 0xa0) return as(opcode % 2 == 0 ? kPush : kPop);  // Of fs and gs.
  return as_other();
}

X86Instruction X86Reducer::reduce() {
  const std::size_t prefixes = take_prefixes();
  if (prefixes == code_.size()) return {};
  // The two ways in which i386's compiled code is laid out differently.
  const auto first = static_cast<unsigned char>(code_[prefixes]);
  if (is_32_bit_ && (first >> 4 == 4 || first >> 2 == 0xa0 >> 2)) {
    const bool is_count = first >> 4 == 4;
    return {.kind = kOther,
            .length = static_cast<std::uint8_t>(prefixes + (is_count ? 1 : 5)),
            .written = static_cast<std::uint16_t>(bit_of(is_count ? first & 7 : 0))};
  }
  const auto fields = split_x86_instruction(code_);
  if (!fields) return {};
  fields_ = *fields;
  if (fields_.map == 0) return reduce_one_byte();
  const bool is_vex = fields_.vex_source != X86Encoding::kNone;
  return fields_.map == 1 && !is_vex ? reduce_two_bytes() : as_other();
}

}  // namespace

X86Instruction decode_x86(std::string_view code, bool is_32_bit) {
  return X86Reducer{code, is_32_bit}.reduce();
}

}  // namespace jvmbpf
