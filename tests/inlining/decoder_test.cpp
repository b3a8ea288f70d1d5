#include <Zydis/Zydis.h>
#include <absl/strings/escaping.h>
#include <gmock/gmock.h>

#include <optional>
#include <random>
#include <span>

#include "symbolizer/machine_code/instruction.h"

namespace jvmbpf::test {
namespace {

using Kind = Instruction::Kind;

struct ByZydis {
  static std::optional<ByZydis> decode(std::string_view bytes) {
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ByZydis found;
    const bool is_valid = ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes.data(), bytes.size(),
                                                              &found.instruction, found.operands));
    return is_valid ? std::optional{found} : std::nullopt;
  }

  static Registers general(ZydisRegister part) {
    const ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, part);
    const bool is_general = ZydisRegisterGetClass(whole) == ZYDIS_REGCLASS_GPR64;
    return is_general ? general_register(ZydisRegisterGetId(whole)) : 0;
  }

  [[nodiscard]] Registers used(ZydisOperandActions how) const {
    Registers all = 0;
    for (const ZydisDecodedOperand& each : std::span{operands, instruction.operand_count}) {
      if (each.type == ZYDIS_OPERAND_TYPE_REGISTER && (each.actions & how) != 0) {
        all |= general(each.reg.value);
      } else if (each.type == ZYDIS_OPERAND_TYPE_MEMORY && how == ZYDIS_OPERAND_ACTION_MASK_READ) {
        all |= general(each.mem.base) | general(each.mem.index);
      }
    }
    return all;
  }

  ZydisDecodedInstruction instruction;
  ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

void expect_same_control(const Instruction& ours, const ZydisDecodedInstruction& theirs,
                         const std::string& hex) {
  ASSERT_EQ(ours.length, theirs.length) << hex;
  const bool is_relative =
      theirs.raw.imm[0].is_relative != 0 && theirs.mnemonic != ZYDIS_MNEMONIC_XBEGIN;
  if (!is_relative) {
    ASSERT_NE(ours.kind, Kind::kBranch) << hex;
    ASSERT_NE(ours.kind, Kind::kJump) << hex;
    return;
  }
  const Kind kind = theirs.meta.category == ZYDIS_CATEGORY_CALL      ? Kind::kCall
                    : theirs.meta.category == ZYDIS_CATEGORY_COND_BR ? Kind::kBranch
                                                                     : Kind::kJump;
  ASSERT_EQ(ours.kind, kind) << hex;
  ASSERT_EQ(ours.operand, static_cast<std::int32_t>(theirs.length + theirs.raw.imm[0].value.s))
      << hex;
}

// Those that HotSpot's compilers emit for integer work, but for the forms with AH to DH.
bool has_exact_registers(const ZydisDecodedInstruction& instruction) {
  constexpr ZydisMnemonic kCommon[] = {
      ZYDIS_MNEMONIC_MOV,   ZYDIS_MNEMONIC_MOVSXD, ZYDIS_MNEMONIC_LEA,   ZYDIS_MNEMONIC_ADD,
      ZYDIS_MNEMONIC_SUB,   ZYDIS_MNEMONIC_AND,    ZYDIS_MNEMONIC_OR,    ZYDIS_MNEMONIC_CMP,
      ZYDIS_MNEMONIC_TEST,  ZYDIS_MNEMONIC_IMUL,   ZYDIS_MNEMONIC_IDIV,  ZYDIS_MNEMONIC_SHL,
      ZYDIS_MNEMONIC_SHR,   ZYDIS_MNEMONIC_SAR,    ZYDIS_MNEMONIC_NEG,   ZYDIS_MNEMONIC_INC,
      ZYDIS_MNEMONIC_SHLX,  ZYDIS_MNEMONIC_SARX,   ZYDIS_MNEMONIC_TZCNT, ZYDIS_MNEMONIC_POPCNT,
      ZYDIS_MNEMONIC_XADD,  ZYDIS_MNEMONIC_BLSR,   ZYDIS_MNEMONIC_ANDN,  ZYDIS_MNEMONIC_VMOVDQU,
      ZYDIS_MNEMONIC_VMOVD, ZYDIS_MNEMONIC_VMOVQ,  ZYDIS_MNEMONIC_MOVSD};
  const bool is_rare_move = instruction.mnemonic == ZYDIS_MNEMONIC_MOV &&
                            (instruction.opcode_map != ZYDIS_OPCODE_MAP_DEFAULT ||
                             (instruction.opcode >= 0x8c && instruction.opcode <= 0xa3));
  const bool is_string_move = instruction.meta.category == ZYDIS_CATEGORY_STRINGOP;
  return instruction.operand_width > 8 && !is_rare_move && !is_string_move &&
         std::ranges::count(kCommon, instruction.mnemonic) != 0;
}

void expect_as_zydis(std::string_view bytes, const ByZydis& theirs) {
  constexpr Registers kGeneral = 0xffff;
  const std::string hex = absl::BytesToHexString(std::string{bytes});
  const Instruction ours = kX86Instructions.decode(bytes).front();
  ASSERT_NO_FATAL_FAILURE(expect_same_control(ours, theirs.instruction, hex));
  if (!has_exact_registers(theirs.instruction)) return;
  ASSERT_EQ(ours.reads & kGeneral, theirs.used(ZYDIS_OPERAND_ACTION_MASK_READ)) << hex;
  ASSERT_EQ(ours.writes & kGeneral, theirs.used(ZYDIS_OPERAND_ACTION_MASK_WRITE)) << hex;
}

TEST(X86Decoder, AgreesWithZydisOnRandomBytes) {
  constexpr char kStarts[] = "\x0f\x0f\x48\x4d\x66\xf3\xc4\xc5\x62";
  std::mt19937 random{1};
  int compared = 0;
  for (int round = 0; round < 200'000; ++round) {
    std::string bytes(15, '\0');
    for (char& byte : bytes) byte = static_cast<char>(random());
    for (auto at = random() % 3; at-- > 0;) bytes[at] = kStarts[random() % (sizeof(kStarts) - 1)];
    const auto theirs = ByZydis::decode(bytes);
    if (!theirs) continue;
    // No JVM emits these, which only a few CPUs have or only kernels may use.
    const ZydisDecodedInstruction& instruction = theirs->instruction;
    if (instruction.encoding == ZYDIS_INSTRUCTION_ENCODING_XOP ||
        instruction.meta.isa_ext == ZYDIS_ISA_EXT_SSE4A ||
        instruction.meta.isa_ext == ZYDIS_ISA_EXT_PADLOCK ||
        instruction.meta.isa_ext == ZYDIS_ISA_EXT_KNC ||
        instruction.meta.isa_ext == ZYDIS_ISA_EXT_KNCV ||
        instruction.encoding == ZYDIS_INSTRUCTION_ENCODING_MVEX ||
        (instruction.attributes & ZYDIS_ATTRIB_IS_PRIVILEGED) != 0) {
      continue;
    }
    ASSERT_NO_FATAL_FAILURE(expect_as_zydis(bytes.substr(0, instruction.length), *theirs));
    ++compared;
  }
  EXPECT_GT(compared, 100'000);
}

TEST(X86Decoder, GivesEachByteOfACutInstructionToSomeInstruction) {
  const std::vector<Instruction> cut = kX86Instructions.decode("\x90\x48\xb8\x01\x02");
  EXPECT_EQ(cut.front().kind, Kind::kNop);
  EXPECT_EQ(cut[1].kind, Kind::kStop);
  EXPECT_EQ(cut.back().end(), 5);
}

struct Arm64Case {
  const char* text;
  std::uint32_t word;
  Kind kind;
  Registers reads, writes, address;
  std::int32_t operand;
};

TEST(Arm64Decoder, KnowsWhatEachKindOfInstructionUses) {
  constexpr Registers x1 = general_register(1), x2 = general_register(2), x3 = general_register(3),
                      x4 = general_register(4), x27 = general_register(27), d1 = vector_register(1),
                      d2 = vector_register(2), d3 = vector_register(3), flags = kFlagsRegister;
  constexpr Arm64Case kCases[] = {
      {"subs w1, w2, w3", 0x6b030041, Kind::kOther, x2 | x3, x1 | flags},
      {"cmp x2, #0", 0xf100005f, Kind::kOther, x2, flags},
      {"and x1, x2, #0xff", 0x92401c41, Kind::kOther, x2, x1},
      {"orr w1, wzr, #0xfffffff0", 0x321c6fe1, Kind::kConstant, 0, x1, 0, -16},
      {"mov w1, #-28", 0x12800361, Kind::kConstant, 0, x1, 0, -28},
      {"movk x1, #7, lsl #16", 0xf2a000e1, Kind::kOther, x1, x1},
      {"mov x1, x2", 0xaa0203e1, Kind::kCopy, x2, x1},
      {"sxtw x1, w2", 0x93407c41, Kind::kCopy, x2, x1},
      {"lsl x1, x2, #3", 0xd37df041, Kind::kCopy, x2, x1},
      {"add x1, x27, x2, lsl #3", 0x8b020f61, Kind::kCopy, x2 | x27, x1},
      {"madd x1, x2, x3, x4", 0x9b031041, Kind::kOther, x2 | x3 | x4, x1},
      {"csel x1, x2, x3, eq", 0x9a830041, Kind::kOther, x2 | x3 | flags, x1},
      {"udiv w1, w2, w3", 0x1ac30841, Kind::kDivide, x2 | x3, x1},
      {"ldr x1, [x2, #16]", 0xf9400841, Kind::kOther, x2, x1, x2},
      {"ldrsw x1, [x2, w3, sxtw #2]", 0xb8a3d841, Kind::kOther, x2 | x3, x1, x2 | x3},
      {"str w1, [x2], #4", 0xb8004441, Kind::kOther, x1 | x2, x2, x2},
      {"ldp x1, x3, [x2]", 0xa9400c41, Kind::kOther, x2, x1 | x3, x2},
      {"stlr x1, [x2]", 0xc89ffc41, Kind::kOther, x1 | x2, 0, x2},
      {"ldaddal x3, x1, [x2]", 0xf8e30041, Kind::kOther, x2 | x3, x1, x2},
      {"casal x1, x3, [x2]", 0xc8e1fc43, Kind::kOther, x1 | x2 | x3, x1, x2},
      {"prfm pstl1keep, [x2, #192]", 0xf9806050, Kind::kOther, x2, 0, x2},
      {"ldr d1, [x2]", 0xfd400041, Kind::kOther, x2, d1, x2},
      {"fadd d1, d2, d3", 0x1e632841, Kind::kOther, d2 | d3, d1},
      {"fmov x1, d2", 0x9e660041, Kind::kOther, d2, x1},
      {"scvtf d1, w2", 0x1e620041, Kind::kOther, x2, d1},
      {"fcmp d2, d3", 0x1e632040, Kind::kOther, d2 | d3, flags},
      {"b.ne .+8", 0x54000041, Kind::kBranch, flags, 0, 0, 8},
      {"tbnz w2, #3, .-8", 0x371fffc2, Kind::kBranch, x2, 0, 0, -8},
      {"b .+64", 0x14000010, Kind::kJump, 0, 0, 0, 64},
      {"bl .-64", 0x97fffff0, Kind::kCall, 0, 0, 0, -64},
      {"blr x2", 0xd63f0040, Kind::kCall, x2},
      {"br x2", 0xd61f0040, Kind::kStop, x2},
      {"ret", 0xd65f03c0, Kind::kReturn, general_register(30)},
      {"nop", 0xd503201f, Kind::kNop},
      {"brk #0", 0xd4200000, Kind::kStop}};
  for (const Arm64Case& each : kCases) {
    const Instruction found =
        kArm64Instructions.decode({reinterpret_cast<const char*>(&each.word), 4}).front();
    EXPECT_EQ(std::tie(found.kind, found.reads, found.writes, found.address, found.operand),
              std::tie(each.kind, each.reads, each.writes, each.address, each.operand))
        << each.text;
  }
}

}  // namespace
}  // namespace jvmbpf::test
