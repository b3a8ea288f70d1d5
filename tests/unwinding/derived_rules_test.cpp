// Rules that are worked out from instructions, against those that the compiler wrote.
#include <gmock/gmock.h>

#include <random>

#include "base/file.h"
#include "symbolizer/elf/cfi_section.h"
#include "symbolizer/unwind/instruction_x86.h"
#include "symbolizer/unwind/unwind_table.h"
#include "tests/support/child.h"
#include "tests/support/must.h"
#include "tests/support/skip.h"
#include "tests/support/temp_dir.h"

namespace jvmbpf::test {
namespace {

ElfFile open_elf_file(const std::string& path) {
  return must(ElfFile::open(must(open_regular(path))));
}

struct Agreement {
  double instructions = 0, unknown = 0, wrong = 0;
};

// At each instruction in the first megabyte of code, in a copy of the file that has no tables.
Agreement compare_with_eh_frame(const std::string& path) {
  const TempDir directory;
  output_of({"objcopy", "-R", ".eh_frame", "-R", ".eh_frame_hdr", path, directory / "bare"});
  UnwindTable compilers{open_elf_file(path)}, derived{open_elf_file(directory / "bare")};
  const ElfFile file = open_elf_file(path);
  const Elf64_Shdr& text = file.section(".text")->header;
  const std::string code =
      file.contents(*file.section(".text"), SIZE_MAX).value().substr(0, 1 << 20);
  const RangeIndex functions = CfiSection::eh_frame(file).index_functions();
  Agreement found;
  for (auto start = functions.next_start(ElfAddr{text.sh_addr}); start;
       start = functions.next_start(*start)) {
    std::size_t at = raw(*start) - text.sh_addr;
    for (const std::size_t end = std::min(code.size(), at + functions.nearest(*start)[0].size);
         at < end;) {
      const X86Instruction instruction =
          decode_x86(std::string_view{code}.substr(at), !file.is_64_bit());
      const FileOffset offset{text.sh_offset + std::exchange(at, at + instruction.length)};
      if (instruction.kind == X86Instruction::kNop) continue;
      const unwind_rule ours = derived.rule_at(offset), theirs = compilers.rule_at(offset);
      ++found.instructions;
      if (ours.cfa == CFA_UNKNOWN) {
        ++found.unknown;
      } else if (ours.cfa != theirs.cfa || ours.cfa_register == theirs.cfa_register) {
        found.wrong += ours.cfa != theirs.cfa || ours.cfa_offset != theirs.cfa_offset ? 1 : 0;
      }
    }
  }
  return found;
}

TEST(DerivedRules, AgreeWithTheCompilersAllOverAProgram) {
  for (const char* path : {"/usr/bin/bash", "/usr/bin/git"}) {
    const Agreement found = compare_with_eh_frame(path);
    EXPECT_GT(found.instructions, 100'000) << path;
    EXPECT_LT(found.unknown / found.instructions, 0.005) << path;
    EXPECT_LT(found.wrong / found.instructions, 0.0005) << path;
  }
}

// The CFA's offset from sp at each byte, or -1 where no rule is known, or 0 for any other rule.
std::vector<int> heights_in(std::string_view code) {
  const auto rows = derive_rules({code, UntabledCode::Start::kBetweenFunctions}, 0, code.size());
  std::vector<int> heights;
  for (std::uint32_t at = 0; at < code.size(); ++at) {
    const unwind_rule rule =
        std::prev(std::ranges::upper_bound(rows, at, {}, &UnwindRow::offset))->rule;
    const bool is_from_sp = rule.cfa == CFA_REGISTER && rule.cfa_register == REG_SP;
    heights.push_back(rule.cfa == CFA_UNKNOWN ? -1 : is_from_sp ? rule.cfa_offset : 0);
  }
  return heights;
}

using namespace std::string_view_literals;
using ::testing::Each;
using ::testing::ElementsAre;

TEST(DerivedRules, DoNotRunOnPastACallThatNeverReturns) {
  // push %rbx; call *%rax. Then another function: push %rbp; pop %rbp; ret
  EXPECT_THAT(heights_in("\x53\xff\xd0\x55\x5d\xc3"sv), ElementsAre(8, 16, 16, 8, 16, 8));
}

TEST(DerivedRules, GiveTheCasesOfASwitchTheirFunctionsFrame) {
  // push %rbx; jmp *%rax. Then two cases: pop %rbx; ret
  EXPECT_THAT(heights_in("\x53\xff\xe0\x5b\xc3\x5b\xc3"sv), ElementsAre(8, 16, 16, 16, 8, 16, 8));
}

TEST(DerivedRules, AreNotGuessedForTheEndOfAnUnknownFunction) {
  EXPECT_THAT(heights_in("\x48\x83\xc4\x18\xc3"sv), Each(-1));  // add $24, %rsp; ret
  EXPECT_THAT(heights_in("\xc9\xc3"sv), Each(-1));              // leave; ret
}

TEST(DerivedRules, FindTheFrameThatV8BuildsAfterMovingItsReturnAddress) {
  // pop %rax; push %r10; push %rax; push %rbp; mov %rsp, %rbp; call *%rdx; leave; ret
  const auto code = "\x58\x41\x52\x50\x55\x48\x8b\xec\xff\xd2\xc9\xc3"sv;
  for (const auto start : {UntabledCode::Start::kAnywhere, UntabledCode::Start::kFunction}) {
    const unwind_rule at_call = derive_rules({code, start}, 9, 10).at(0).rule;
    EXPECT_EQ(at_call.cfa, CFA_REGISTER);
    EXPECT_EQ(at_call.cfa_register, REG_BP);
    EXPECT_EQ(at_call.cfa_offset, 16);
  }
}

TEST(DerivedRules, KnowGlibcsCloneWhoseTableEndsAtItsSystemCall) {
  const auto code = "\x0f\x05\x48\x85\xc0\xc3"sv;  // syscall; test %rax, %rax; ret
  const auto rows = derive_rules({code, UntabledCode::Start::kBetweenFunctions}, 2, code.size());
  EXPECT_EQ(rows.at(0).rule.flags, RULE_AFTER_CLONE);
}

TEST(DerivedRules, CoverAnyBytesInOrder) {
  constexpr auto kTelling =
      "\x55\x5d\x53\x5b\xc3\xc9\xe8\xeb\x74\xff\xe0\x48\x89\xe5\x83\xec\x90\0\0\0"sv;
  std::mt19937 random{1};  // NOLINT(cert-msc*): the same inputs in each run.
  for (int i = 0; i < 3000; ++i) {
    std::string code(1 + random() % 400, '\0');
    for (char& byte : code) {
      byte = random() % 4 == 0 ? static_cast<char>(random()) : kTelling[random() % kTelling.size()];
    }
    const std::size_t from = random() % code.size();
    const std::size_t to = from + 1 + random() % (code.size() - from);
    const auto start = static_cast<UntabledCode::Start>(i % 3);
    const auto rows = derive_rules({code, start, i % 2 == 0, random() % to}, from, to);
    ASSERT_EQ(rows.at(0).offset, from);
    ASSERT_LT(rows.back().offset, to);
    ASSERT_TRUE(std::ranges::is_sorted(rows, {}, &UnwindRow::offset));
  }
}

TEST(DebugFrame, IsUsedWhereTheInstructionsSayNothing) {
  const TempDir directory;
  const std::string source = directory.write("odd.s", R"(.cfi_sections .debug_frame
      .text; nop; .cfi_startproc; .cfi_def_cfa_offset 40; add $32, %rsp; .cfi_endproc
  )");
  output_of({"gcc", "-shared", "-nostdlib", "-o", directory / "odd", source});
  const auto text = open_elf_file(directory / "odd").section(".text")->header.sh_offset;
  UnwindTable table{open_elf_file(directory / "odd")};
  EXPECT_EQ(table.rule_at(FileOffset{text + 1}).cfa_offset, 40);
}

}  // namespace
}  // namespace jvmbpf::test
