// A mapped file: its unwind tables, from .eh_frame or from Go, and the names of its code.
#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "base/file.h"
#include "symbolizer/elf/native_module.h"
#include "symbolizer/unwind/unwind_table.h"
#include "tests/fuzz/targets/targets.h"
#include "tests/support/child.h"
#include "tests/support/must.h"
#include "tests/support/temp_dir.h"

namespace jvmbpf::test {
namespace {

// Inlining, a PLT, mangled names, and each kind of unwind rule.
constexpr const char* kSeedWithCfi = R"(int puts(const char*);
static inline __attribute__((always_inline)) int inner(const char* s) { return puts(s) + 1; }
int outer(const char*) __asm__("_ZN4shop4CartIiE5totalEPKc");
int outer(const char* s) { char room[*s]; return inner(room) * 3; }
__asm__(".text; .globl _RNvC4shop4main; _RNvC4shop4main: .cfi_startproc; nop\n"
        ".cfi_remember_state; .cfi_def_cfa 6, 16; .cfi_offset 6, -16; .cfi_offset 3, -24; nop\n"
        ".cfi_escape 0x0f, 5, 0x77, 8, 0x06, 0x23, 8; .cfi_escape 0x10, 6, 2, 0x76, 0; nop\n"
        ".cfi_restore_state; .cfi_register 16, 5; nop; .cfi_undefined 16; nop; .cfi_endproc\n"
        ".cfi_startproc; .cfi_signal_frame; nop; .cfi_endproc; .globl _start; _start: nop; nop");
)";

// The Go runtime's table for two functions. A real Go program is too large to mutate well.
constexpr const char* kSeedWithGoTable = R"(__asm__(
    ".text; .globl _start; _start: .fill 48, 1, 0x90\n"
    ".section " SECTION "; .balign 8\n"
    "head: .long 0xfffffff1; .byte 0, 0, 1, 8; .quad 2, 0, _start, names - head, 0, 0\n"
    ".quad sizes - head, rows - head\n"
    "names: .asciz \"main.a\", \"main.b\"\n"
    "sizes: .byte 0, 2, 4, 32, 12, 31, 4, 0\n"
    "rows: .long 0, a - rows, 24, b - rows, 48, 0\n"
    "a: .long 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0\n"
    "b: .long 24, 7, 0, 0, 1, 0, 0, 0, 0, 0, 0x200\n"
    ".section .go.buildinfo; .byte 0");
)";

std::vector<std::string> elf_seeds() {
  const TempDir directory;
  const auto compile = [&](const char* source, const Command& flags) {
    directory.write("seed.c", source);
    // With no trace of the folder, so that the seeds are the same in each run.
    output_of(Command{"env", "-C", directory.path(), "gcc", "-O1", "-nostdlib", "-o", "seed",
                      "seed.c",
                      "-ffile-prefix-map=" + std::filesystem::canonical(directory.path()).string() +
                          "=/src",
                      "-Wl,--build-id,-z,noseparate-code,-z,norelro,-z,max-page-size=16"} +
              flags);
    return must(read_file(directory / "seed"));
  };
  return {compile(kSeedWithCfi, {"-shared", "-fPIC", "-g"}),
          compile(kSeedWithCfi, {"-shared", "-fPIC", "-gdwarf-4", "-gz"}),
          compile(kSeedWithCfi, {"-shared", "-fPIC", "-s"}),
          compile(kSeedWithGoTable, {"-static", "-s", "-DSECTION=\".gopclntab\""}),
          compile(kSeedWithGoTable, {"-static", "-s", "-DSECTION=\".data.rel.ro\""})};
}

std::vector<FileOffset> offsets_of_code(const ElfFile& file) {
  constexpr std::size_t kMostOffsets = 96;
  std::vector<FileOffset> offsets;
  for (const auto& [name, header] : file.sections()) {
    for (std::uint64_t at = 0; (header.sh_flags & SHF_EXECINSTR) != 0 && at < header.sh_size &&
                               offsets.size() < kMostOffsets;
         at += 1 + at / 64) {
      offsets.push_back(FileOffset{header.sh_offset + at});
    }
  }
  return offsets;
}

bool run_elf(std::string_view input) {
  ::unsetenv("DEBUGINFOD_URLS");  // No test may reach a server that it didn't start.
  const Fd memory{::memfd_create("input", MFD_CLOEXEC)};
  must(write_all(memory.get(), input));
  auto file = ElfFile::open(Fd{::dup(memory.get())});
  if (!file) return false;
  const std::vector<FileOffset> offsets = offsets_of_code(*file);
  (void)file->find_symbol("_start");

  UnwindTable table{std::move(*file)};
  FrameTable frames;
  auto module = NativeModule::open(Fd{::dup(memory.get())}, "/input", Fd{}, frames);
  bool has_rule = false;
  for (const FileOffset offset : offsets) {
    const unwind_rule rule = table.rule_at(offset);
    promise(rule.cfa_register < USER_REGISTERS &&
                (rule.return_register < USER_REGISTERS || rule.return_register == NO_REGISTER),
            "a rule names only registers that exist");
    has_rule |= rule.cfa == CFA_REGISTER;
    promise(!module.frames_at(offset).empty(), "every address has a frame");
  }
  // A whole chunk costs as much as many inputs, so a byte of the header's padding asks for it.
  if (input[EI_PAD] % 16 == 1) {
    const std::vector<UnwindRow> rows = table.compile_chunk(0);
    promise(rows.at(0).offset == 0 && std::ranges::is_sorted(rows, {}, &UnwindRow::offset),
            "rows start at 0 and are in order");
  }
  return has_rule;
}

}  // namespace

const FuzzTarget kElfTarget{"elf", elf_seeds, run_elf};

}  // namespace jvmbpf::test
