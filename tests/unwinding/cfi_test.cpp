// Our reading of unwind tables, against libdw's.
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <cstdlib>

#include "base/file.h"
#include "symbolizer/unwind/cfi_program.h"
#include "symbolizer/unwind/unwind_table.h"
#include "tests/support/child.h"
#include "tests/support/jdk.h"
#include "tests/support/must.h"
#include "tests/support/temp_dir.h"

namespace jvmbpf::test {
namespace {

// The CFA, and the registers that are saved at an offset from it.
std::string describe_state(const CfiState& state) {
  std::string text = state.cfa_expression.empty()
                         ? fmt::format("r{}{:+}", state.cfa_register, state.cfa_offset)
                         : "expression";
  for (std::size_t number = 0; number < CfiState::kRegisters; ++number) {
    const SavedAt saved = state.saved_at(number);
    if (saved.place == SavedAt::kCfa) text += fmt::format(" r{}@{}", number, saved.value);
  }
  return text;
}

std::string describe_state(Dwarf_Frame* frame) {
  Dwarf_Op* ops = nullptr;
  std::size_t count = 0;
  dwarf_frame_cfa(frame, &ops, &count);
  std::string text = count == 1 && ops->atom == DW_OP_bregx
                         ? fmt::format("r{}{:+}", ops->number, std::int64_t(ops->number2))
                         : "expression";
  for (int number = 0; number < int{CfiState::kRegisters}; ++number) {
    std::array<Dwarf_Op, 3> storage{};
    if (dwarf_frame_register(frame, number, storage.data(), &ops, &count) != 0 || count == 0 ||
        ops[0].atom != DW_OP_call_frame_cfa) {
      continue;
    }
    if (count == 1 || (count == 2 && ops[1].atom == DW_OP_plus_uconst)) {
      text += fmt::format(" r{}@{}", number, count == 1 ? 0 : std::int64_t(ops[1].number));
    }
  }
  return text;
}

// At the last byte of each row, in the first functions of the file. Returns the number of rows.
int expect_rows_as_libdw_gives(const std::string& path) {
  constexpr int kMostRows = 40'000;
  const ElfFile file = must(ElfFile::open(must(open_regular(path))));
  const std::unique_ptr<Dwarf_CFI, DeleteWith<dwarf_cfi_end>> cfi{dwarf_getcfi_elf(file.get())};
  CfiSection section = CfiSection::eh_frame(file);
  const RangeIndex functions = section.index_functions();
  int rows = 0;
  for (auto start = functions.next_start(ElfAddr{file.section(".text")->header.sh_addr - 1});
       start && rows < kMostRows && !testing::Test::HasFailure();
       start = functions.next_start(*start)) {
    const Fde fde = section.fde_at(functions.nearest(*start).back().value).value();
    std::uint64_t reached = fde.start;
    run_cfi_program(fde, [&](const CfiState& state, std::uint64_t end) {
      Dwarf_Frame* found = nullptr;
      ASSERT_EQ(dwarf_cfi_addrframe(cfi.get(), end - 1, &found), 0) << path << " " << end;
      const std::unique_ptr<Dwarf_Frame, DeleteWith<::free>> frame{found};
      Dwarf_Addr their_end = 0;
      bool is_signal = false;
      EXPECT_EQ(dwarf_frame_info(found, nullptr, &their_end, &is_signal), fde.cie->return_column);
      EXPECT_EQ(end, their_end) << path;
      EXPECT_EQ(fde.cie->is_signal_frame, is_signal) << path << " " << end;
      EXPECT_EQ(describe_state(state), describe_state(found)) << path << " " << end;
      reached = end;
      ++rows;
    });
    EXPECT_EQ(reached, fde.start + fde.size) << path;
  }
  return rows;
}

TEST(CfiRows, AreAsLibdwGivesThem) {
  const std::string libc = output_of({"sh", "-c", "printf %s $(cc -print-file-name=libc.so.6)"});
  for (const std::string& path :
       {libc, std::string{"/usr/bin/git"}, default_jdk().home + "/lib/server/libjvm.so"}) {
    EXPECT_GT(expect_rows_as_libdw_gives(path), 10'000) << path;
  }
}

// The rules for a function of three bytes that has these directives after its first.
std::vector<unwind_rule> rules_after(const std::string& directives) {
  const TempDir directory;
  const std::string source = directory.write(
      "f.s", ".text; .cfi_startproc; nop; " + directives + "; .byte 6, 6; .cfi_endproc\n");
  output_of(
      {"gcc", "-shared", "-nostdlib", "-Wl,--no-eh-frame-hdr", "-o", directory / "f", source});
  ElfFile file = must(ElfFile::open(must(open_regular(directory / "f"))));
  const std::uint64_t text = file.section(".text")->header.sh_offset;
  UnwindTable table{std::move(file)};
  return {table.rule_at(FileOffset{text}), table.rule_at(FileOffset{text + 1})};
}

TEST(CfiRows, FollowARealignedFrame) {
  // The CFA is at [rbp - 8], and rbp itself at [rbp].
  const unwind_rule rule =
      rules_after(".cfi_escape 0x0f, 3, 0x76, 0x78, 6; .cfi_escape 0x10, 6, 2, 0x76, 0")[1];
  EXPECT_EQ(rule.cfa, CFA_INDIRECT);
  EXPECT_EQ(rule.cfa_register, REG_BP);
  EXPECT_EQ(rule.cfa_offset, -8);
  EXPECT_EQ(rule.flags, RULE_FP_FROM_FP);
}

TEST(CfiRows, EndAtAnInstructionThatMakesNoSense) {
  for (const char* bytes : {"0x0b", "0x3f, 0", "0x0f, 0x7f"}) {
    const auto rules = rules_after(std::string{".cfi_escape "} + bytes);
    EXPECT_EQ(rules[0].cfa, CFA_REGISTER) << bytes;
    EXPECT_EQ(rules[1].cfa, CFA_UNKNOWN) << bytes;
  }
}

TEST(CfiRows, AreFoundPastAnEndMarkWithinTheSection) {
  const TempDir directory;
  const std::string source = directory.write("f.s", R"(.text; f: .byte 6
      .section .eh_frame, "a", @progbits
      .long 0
      cie: .long 16, 0; .byte 1; .asciz "zR"; .byte 1, 0x78, 16, 1, 0x1b, 0x0c, 7, 40
      .long 20, . - cie, f - ., 1; .byte 0, 0x90, 1, 0, 0, 0, 0, 0
  )");
  output_of({"gcc", "-shared", "-nostdlib", "-o", directory / "f", source});
  ElfFile file = must(ElfFile::open(must(open_regular(directory / "f"))));
  const FileOffset text{file.section(".text")->header.sh_offset};
  EXPECT_EQ(UnwindTable{std::move(file)}.rule_at(text).cfa_offset, 40);
}

}  // namespace
}  // namespace jvmbpf::test
