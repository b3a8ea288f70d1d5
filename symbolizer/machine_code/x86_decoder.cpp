// What x86-64 instructions do with registers and memory.
#include "symbolizer/machine_code/instruction.h"
#include "symbolizer/machine_code/x86_encoding.h"

namespace jvmbpf {
namespace {

constexpr Registers kRax = general_register(0), kRcx = general_register(1);
constexpr Registers kRdx = general_register(2), kRsp = general_register(4);
constexpr Registers kRsi = general_register(6), kRdi = general_register(7);
constexpr Registers kR12 = general_register(12), kR15 = general_register(15);

class X86Meaning {
 public:
  X86Meaning(const X86Encoding& in, Instruction& out) : in_(in), out_(out) {}

  void describe() {
    if (in_.map == 0) {
      in_.opcode < 0x80 ? describe_low_opcode() : describe_high_opcode();
    } else if (!(in_.map == 1 ? describe_two_byte_opcode() : describe_bit_operation())) {
      describe_vector_operation();
    }
  }

 private:
  using Kind = Instruction::Kind;
  enum Use : std::uint8_t { kUnused = 0, kRead = 1, kWrite = 2, kUpdate = 3 };

  static Registers general(std::uint8_t number) {
    return number == X86Encoding::kNone ? 0 : general_register(number & 15);
  }
  static Registers vector(std::uint8_t number) {
    return number == X86Encoding::kNone ? 0 : vector_register(number);
  }
  [[nodiscard]] bool is(unsigned first, unsigned last) const {
    return in_.opcode >= first && in_.opcode <= last;
  }
  [[nodiscard]] unsigned group() const { return in_.reg & 7; }

  void use(Registers registers, Use how) {
    if ((how & kRead) != 0) out_.reads |= registers;
    if ((how & kWrite) != 0) out_.writes |= registers;
  }
  void use_rm(Registers rm, Use how) {
    if (!in_.in_memory) return use(rm, how);
    out_.reads |= out_.address = general(in_.base) | general(in_.index);
    out_.loads = (how & kRead) != 0;
    out_.stores = (how & kWrite) != 0;
  }
  void operands(Use reg, Use rm, Use flags = kUnused) {
    use(general(in_.reg), reg);
    use_rm(general(in_.rm), rm);
    use(kFlagsRegister, flags);
  }
  void move(Use reg, Use rm) {
    operands(reg, rm);
    if (!in_.in_memory) out_.kind = Kind::kCopy;
  }
  void set(Registers target, std::int64_t value) {
    out_.kind = Kind::kConstant;
    out_.reads = 0;
    out_.writes |= target;
    out_.operand = static_cast<std::int32_t>(value);
  }
  void go(Kind kind) {
    out_.kind = kind;
    out_.operand = static_cast<std::int32_t>(out_.end() + in_.immediate);
    if (kind == Kind::kBranch) out_.reads = kFlagsRegister;
  }
  // add, or, adc, sbb, and, sub, xor, cmp.
  static Use result_of(unsigned operation) { return operation == 7 ? kRead : kUpdate; }
  static Use flags_of(unsigned operation) { return (operation & 6) == 2 ? kUpdate : kWrite; }

  void describe_arithmetic() {
    const unsigned operation = in_.opcode >> 3;
    const Use result = result_of(operation);
    use(kFlagsRegister, flags_of(operation));
    if ((in_.opcode & 4) != 0) return use(kRax, result);
    (in_.opcode & 2) != 0 ? operands(result, kRead) : operands(kRead, result);
    if (operation == 6 && in_.reg == in_.rm) set(0, 0);
  }

  void describe_low_opcode() {
    if (in_.opcode < 0x40) return describe_arithmetic();
    if (is(0x50, 0x5f)) {
      use(general(in_.opcode_register), in_.opcode < 0x58 ? kRead : kWrite);
      return use(kRsp, kUpdate);
    }
    if (in_.opcode == 0x63) return move(kWrite, kRead);
    if (in_.opcode == 0x69 || in_.opcode == 0x6b) return operands(kWrite, kRead, kWrite);
    if (in_.opcode >= 0x70) go(Kind::kBranch);
  }

  void describe_high_opcode() {
    // HotSpot's fence is a locked addition of nothing to the stack.
    if (in_.opcode == 0x83 && group() == 0 && in_.immediate == 0 && general(in_.base) == kRsp) {
      out_.kind = Kind::kFence;
    }
    if (is(0x80, 0x83)) return operands(kUnused, result_of(group()), flags_of(group()));
    if (is(0x84, 0x85)) return operands(kRead, kRead, kWrite);
    if (is(0x86, 0x87)) return operands(kUpdate, kUpdate);
    if (is(0x88, 0x89)) return move(kRead, kWrite);
    if (is(0x8a, 0x8b)) return move(kWrite, kRead);
    if (is(0xa8, 0xa9)) return use(kRax, kRead), use(kFlagsRegister, kWrite);
    if (is(0xa4, 0xaf)) return describe_string_operation();
    if (is(0xb0, 0xbf)) return set(general(in_.opcode_register), in_.immediate);
    if (is(0xc0, 0xc1) || is(0xd0, 0xd3)) {
      if (in_.opcode >= 0xd2) use(kRcx, kRead);
      if (group() == 4 && in_.immediate == 3 && !in_.in_memory) out_.kind = Kind::kCopy;
      return operands(kUnused, kUpdate, kWrite);
    }
    if (is(0xc6, 0xc7)) {
      return in_.in_memory ? operands(kUnused, kWrite) : set(general(in_.rm), in_.immediate);
    }
    if (is(0xf6, 0xf7)) return describe_unary_group();
    if (is(0xfe, 0xff)) return describe_indirect_group();
    describe_single_opcode();
  }

  void describe_single_opcode() {
    switch (in_.opcode) {
      case 0x8d:
        out_.reads = general(in_.base) | general(in_.index);
        out_.writes = general(in_.reg);
        if (in_.base == 12 && in_.displacement == 0) out_.kind = Kind::kCopy;
        return;
      case 0x90:
        if (in_.opcode_register == 0 && in_.prefix != 0xf3) out_.kind = Kind::kNop;
        return;
      case 0x98:
        return use(kRax, kUpdate);
      case 0x99:
        return use(kRax, kRead), use(kRdx, kWrite);
      case 0xc2:
      case 0xc3:
        out_.kind = Kind::kReturn;
        return;
      case 0xcc:
      case 0xf4:
        out_.kind = Kind::kStop;
        return;
      case 0xe0:
      case 0xe1:
      case 0xe2:
      case 0xe3:
        return go(Kind::kBranch);
      case 0xe8:
        return go(Kind::kCall);
      case 0xe9:
      case 0xeb:
        return go(Kind::kJump);
      default:
        return;
    }
  }

  void describe_string_operation() {
    const bool only_stores = is(0xaa, 0xab);
    out_.address = only_stores ? kRdi : kRdi | kRsi;
    use(out_.address | kRcx, kUpdate);
    use(kRax, kRead);
    out_.loads = !only_stores;
    out_.stores = only_stores || is(0xa4, 0xa5);
  }

  // test, test, not, neg, mul, imul, div, idiv.
  void describe_unary_group() {
    operands(kUnused, (group() & 6) == 2 ? kUpdate : kRead, group() == 2 ? kUnused : kWrite);
    if (group() < 4) return;
    use(kRax, kUpdate);
    use(kRdx, group() < 6 ? kWrite : kUpdate);
    if (group() >= 6) out_.kind = Kind::kDivide;
  }

  // inc, dec, call, far call, jmp, far jmp, push.
  void describe_indirect_group() {
    if (group() < 2) return operands(kUnused, kUpdate, kWrite);
    operands(kUnused, kRead);
    if (group() < 6) out_.kind = group() < 4 ? Kind::kCall : Kind::kStop;
  }

  // False for a vector operation.
  bool describe_two_byte_opcode() {
    if (in_.vex_source != X86Encoding::kNone) return in_.opcode == 0x77;  // vzeroupper
    if (in_.opcode == 0x0b) {
      out_.kind = Kind::kStop;
    } else if (in_.opcode == 0x0d || in_.opcode == 0x18) {
      operands(kUnused, kRead);  // A prefetch.
    } else if (is(0x19, 0x1f)) {
      out_.kind = Kind::kNop;
    } else if (is(0x40, 0x4f)) {
      operands(kUpdate, kRead, kRead);
    } else if (is(0x80, 0x8f)) {
      go(Kind::kBranch);
    } else if (is(0x90, 0x9f)) {
      operands(kUnused, kWrite, kRead);
    } else if (is(0xa3, 0xc1)) {
      describe_two_byte_integer_opcode();
    } else if (is(0xc8, 0xcf)) {
      use(general(in_.opcode_register), kUpdate);
    } else {
      return false;
    }
    return true;
  }

  void describe_two_byte_integer_opcode() {
    if (is(0xb6, 0xb7) || is(0xbe, 0xbf)) return move(kWrite, kRead);
    if (in_.opcode == 0xb8 || is(0xbc, 0xbd)) return operands(kWrite, kRead, kWrite);
    if (is(0xb0, 0xb1)) return use(kRax, kUpdate), operands(kRead, kUpdate, kWrite);
    if (is(0xc0, 0xc1)) return operands(kUpdate, kUpdate, kWrite);
    if (in_.opcode == 0xaf) return operands(kUpdate, kRead, kWrite);
    if (in_.opcode == 0xa3) return operands(kRead, kRead, kWrite);
    if (in_.opcode == 0xba) return operands(kUnused, group() == 4 ? kRead : kUpdate, kWrite);
    if (in_.opcode != 0xae) operands(kRead, kUpdate, kWrite);
  }

  // BMI, movbe and crc32, which work on general registers. False for a vector operation.
  bool describe_bit_operation() {
    if (in_.opcode < 0xf0) return false;
    const bool is_vex = in_.vex_source != X86Encoding::kNone;
    if (!is_vex) {
      const bool is_store = in_.opcode == 0xf1 && in_.prefix != 0xf2;
      is_store ? operands(kRead, kWrite) : operands(in_.prefix == 0xf2 ? kUpdate : kWrite, kRead);
    } else if (in_.map == 2 && in_.opcode == 0xf3) {
      use(general(in_.vex_source), kWrite);
      operands(kUnused, kRead, kWrite);
    } else {
      if (in_.map == 2) use(general(in_.vex_source), kRead);
      operands(kWrite, kRead, in_.prefix == 0 ? kWrite : kUnused);
    }
    return true;
  }

  void describe_vector_operation() {
    const auto among = [&](unsigned map, std::string_view opcodes) {
      return in_.map == map && opcodes.find(static_cast<char>(in_.opcode)) != opcodes.npos;
    };
    const bool to_general_rm =
        among(3, "\x14\x15\x16\x17") || (among(1, "\x7e") && in_.prefix != 0xf3);
    const bool to_rm = to_general_rm || among(1, "\x11\x13\x17\x29\x2b\x7f\xd6\xe7") ||
                       among(3, "\x19\x1b\x39\x3b");
    const bool from_general = among(1, "\x2a\x6e\xc4") || among(3, "\x20\x22");
    const bool to_general = among(1, "\x2c\x2d\x50\xc5\xd7");
    const bool compares = among(1, "\x2e\x2f") || among(2, "\x0e\x0f\x17");
    const bool only_moves = among(1, "\x10\x28\x6e\x6f\x70\x7e") || among(2, "\x18\x19\x58\x59");
    const Registers rm = to_general_rm || from_general ? general(in_.rm) : vector(in_.rm);
    const bool is_vex = in_.vex_source != X86Encoding::kNone;

    if (among(1, "\x71\x72\x73")) {  // Shifts by a constant.
      use(vector(in_.vex_source), kWrite);
      return use_rm(rm, is_vex ? kRead : kUpdate);
    }
    use_rm(rm, to_rm ? kWrite : kRead);
    if (to_rm || compares) {
      use(vector(in_.reg), kRead);
      if (compares) use(kFlagsRegister, kWrite);
    } else if (to_general) {
      use(general(in_.reg), kWrite);
    } else {
      use(vector(in_.reg), is_vex || only_moves ? kWrite : kUpdate);
      if (!only_moves) use(vector(in_.vex_source), kRead);
    }
    if (among(3, "\x60\x61\x62\x63")) use(kRcx | kFlagsRegister, kWrite);  // String comparisons.
  }

  const X86Encoding& in_;
  Instruction& out_;
};

std::vector<Instruction> decode_all(std::string_view code) {
  std::vector<Instruction> instructions;
  instructions.reserve(code.size() / 4);
  for (std::uint32_t offset = 0; offset < code.size(); offset = instructions.back().end()) {
    const auto encoding = split_x86_instruction(code.substr(offset));
    Instruction& instruction = instructions.emplace_back();
    instruction.offset = offset;
    if (encoding) {
      instruction.length = encoding->length;
      X86Meaning{*encoding, instruction}.describe();
    } else {
      instruction.length = 1;
      instruction.kind = Instruction::Kind::kStop;
    }
  }
  return instructions;
}

}  // namespace

constinit const InstructionSet kX86Instructions{.decode = decode_all,
                                                .stack_pointer = kRsp,
                                                .java_thread = kR15,
                                                .heap_base = kR12,
                                                .java_argument = kRsi};

}  // namespace jvmbpf
