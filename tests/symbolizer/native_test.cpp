#include <absl/strings/str_cat.h>
#include <gmock/gmock.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include <random>
#include <set>

#include "base/file.h"
#include "symbolizer/elf/dwarf_file.h"
#include "symbolizer/elf/symbol_name.h"
#include "tests/support/must.h"
#include "tests/support/skip.h"
#include "tests/symbolizer/sample_program.h"

namespace jvmbpf::test {
namespace {

using testing::Contains;
using testing::ElementsAre;

std::set<std::string> names_in_section(const std::string& path, std::string_view prefix) {
  Named named{path};
  const ElfFile file = open_elf(path);
  std::set<std::string> names;
  for (const auto& [name, header] : file.sections()) {
    if (!name.starts_with(prefix)) continue;
    for (std::uint64_t at = 0; at < header.sh_size; at += 4) {
      names.insert(named.name(FileOffset{header.sh_offset + at}));
    }
  }
  return names;
}

TEST(NativeNames, GivesInlinedCallsWithTheirLines) {
  for (const Command& build :
       {Command{"gcc", "-g"}, Command{"gcc", "-gdwarf-4", "-gz"}, Command{"clang-16", "-g"}}) {
    const TempDir directory;
    const auto library = compile_sample(directory, {build.begin() + 1, build.end()}, build[0]);
    Named named{library};
    const FileOffset offset = offset_of(library, "in_inner");
    EXPECT_THAT(named.chain(offset), ElementsAre("inner:3", "middle:5", "outer:8")) << build[0];
    EXPECT_EQ(named.function(offset).file, directory / "sample.c");
    EXPECT_EQ(named.function(offset).module, library);
  }
}

TEST(NativeNames, PicksTheAliasWithFewestUnderscoresAndThenTheShortest) {
  const TempDir directory;
  const auto library = compile_sample(directory);
  EXPECT_THAT(Named{library}.chain(offset_of(library, "__out", 2)), ElementsAre("outer"));
}

TEST(NativeNames, NamesAssemblyThatStatesNoSize) {
  const TempDir directory;
  const auto library = compile_sample(directory);
  EXPECT_EQ(Named{library}.name(offset_of(library, "unsized", 2)), "unsized");
}

TEST(NativeNames, CallsAStrippedFunctionAfterItsStart) {
  const TempDir directory;
  const auto library = compile_sample(directory, {"-Wl,-Ttext-segment=0x200000"});
  const FileOffset start = offset_of(library, "hidden");
  const ElfAddr address = open_elf(library).find_symbol("hidden").value_or(ElfAddr{});
  output_of({"strip", library});
  Named named{library};
  const Frame frame = named.function(FileOffset{raw(start) + 5});
  EXPECT_EQ(frame.name, absl::StrCat("libsample.so+0x", absl::Hex(raw(address))));
  EXPECT_EQ(frame.flags, kFrameUnnamed);
  EXPECT_EQ(named.name(offset_of(library, "outer", 1)), "outer");
}

#ifdef __x86_64__
TEST(NativeNames, NamesAStrippedVariantAfterItsIndirectFunction) {
  for (const char* width : {"-m64", "-m32"}) {
    const TempDir directory;
    write_file(directory / "pick.c", R"(
      int is_new_cpu;
      static int for_old_cpus(int x) { return x + 1; }
      static int for_new_cpus(int x) { return x * 3; }
      static void* pick(void) { return is_new_cpu ? for_new_cpus : for_old_cpus; }
      int scale(int) __attribute__((ifunc("pick")));
      int twice(int x) { return scale(scale(x)); })");
    const std::string library = directory / "libpick.so";
    output_of({"gcc", width, "-O2", "-fPIC", "-shared", directory / "pick.c", "-o", library});
    const std::array variants{offset_of(library, "for_old_cpus", 1),
                              offset_of(library, "for_new_cpus", 1)};
    output_of({"strip", library});
    for (const FileOffset variant : variants) EXPECT_EQ(Named{library}.name(variant), "scale");
  }
}

TEST(NativeNames, NamesPltEntries) {
  for (const char* flag : {"-Wl,-z,lazy", "-Wl,-z,ibtplt", "-fuse-ld=gold"}) {
    const TempDir directory;
    EXPECT_THAT(names_in_section(compile_sample(directory, {flag, "-s"}), ".plt"),
                Contains("puts@plt"))
        << flag;
  }
}
#endif

TEST(NativeNames, KeepsNamesOfAFileThatIsDeletedAndOfOneWhoseMemoryIsReleased) {
  const TempDir directory;
  const auto library = compile_sample(directory, {"-g"});
  const FileOffset offset = offset_of(library, "in_inner");
  FrameTable frames;
  auto module =
      NativeModule::open(must(open_regular(library)), "/a/libjvm.so (deleted)", Fd{}, frames);
  ::unlink(library.c_str());
  const Frame before = frames[module.frames_at(offset).front()];
  EXPECT_EQ(before.name, "inner");
  EXPECT_EQ(before.module, "/a/libjvm.so");
  EXPECT_EQ(before.kind, FrameKind::kJvm);
  const std::size_t loaded = module.memory_bytes();
  module.release_memory();
  EXPECT_LT(module.memory_bytes(), loaded);
  EXPECT_EQ(frames[module.frames_at(offset).front()], before);
}

TEST(NativeNames, NamesTheVdso) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const auto* image = reinterpret_cast<const Elf64_Ehdr*>(::getauxval(AT_SYSINFO_EHDR));
  const Fd copy{::memfd_create("vdso", MFD_CLOEXEC)};
  must(write_all(copy.get(), {reinterpret_cast<const char*>(image),
                              image->e_shoff + image->e_shnum * sizeof(Elf64_Shdr)}));
  EXPECT_THAT(names_in_section("/proc/self/fd/" + std::to_string(copy.get()), ".text"),
              Contains(testing::EndsWith("clock_gettime")));
}

TEST(NativeNames, GivesOffsetsForWhatIsNotElf) {
  const TempDir directory;
  EXPECT_EQ(Named{directory.write("blob", "#!/bin/sh\n")}.name(FileOffset{0x1a}), "blob+0x1a");
  FrameTable frames;
  auto module = NativeModule::open(Fd{}, "/gone.so", Fd{}, frames);
  EXPECT_EQ(frames[module.frames_at(FileOffset{16}).front()].name, "gone.so+0x10");
}

TEST(NativeNames, SurvivesAFileThatIsCutWhileOpen) {
  const TempDir directory;
  const auto library = compile_sample(directory, {"-g"});
  const FileOffset offset = offset_of(library, "outer");
  Named named{library};
  ASSERT_EQ(::truncate(library.c_str(), 0), 0);
  EXPECT_EQ(named.function(offset).flags, kFrameUnnamed);
}

TEST(NativeNames, GivesAFrameWhateverBytesAreDamaged) {
  const TempDir directory;
  const auto library = compile_sample(directory, {"-g", "-Wl,-z,noseparate-code,-z,norelro"});
  const std::string whole = must(read_file(library));
  const std::uint64_t code = raw(offset_of(library, "outer"));
  std::mt19937 random{1};
  for (int round = 0; round < 1500; ++round) {
    std::string bytes = whole;
    for (int i = 0; i < 12; ++i) bytes[random() % bytes.size()] = static_cast<char>(random());
    const Fd damaged{::memfd_create("damaged", MFD_CLOEXEC)};
    must(write_all(damaged.get(), bytes));
    Named named{"/proc/self/fd/" + std::to_string(damaged.get())};
    for (std::uint64_t at = code - 256; at < code + 32; at += 8) {
      ASSERT_NE(named.name(FileOffset{at}), "") << "round " << round;
    }
  }
}

TEST(NativeNames, KeepsSymbolsWhenDwarfIsPastTheBudget) {
  const TempDir directory;
  const auto library = compile_sample(directory, {"-g"});
  const auto huge = directory.write("huge", std::string(DwarfBudget::kTotalBytes, '\0'));
  output_of({"objcopy", "--update-section", ".debug_str=" + huge, library});
  output_of({"objcopy", "--compress-debug-sections", library});
  Named named{library};
  EXPECT_THAT(named.chain(offset_of(library, "in_inner")), ElementsAre("outer"));
  EXPECT_LT(named.module.memory_bytes(), 100'000U);
}

TEST(ElfFile, FindsSeveralSymbolsAtOnce) {
  const TempDir directory;
  const ElfFile file = open_elf(compile_sample(directory, {"-Wl,--build-id=0x0123abcd"}));
  const std::vector<std::string_view> names{"hidden", "puts", "outer", "__out"};
  const auto found = file.find_symbols(names);
  EXPECT_THAT(found, ElementsAre(testing::Ne(std::nullopt), std::nullopt, testing::Ne(std::nullopt),
                                 found[2]));
  EXPECT_EQ(file.build_id(), "0123abcd");
}

TEST(Demangle, SplitsNamesFromParameters) {
  const auto both = [](const std::string& symbol) {
    const auto [name, signature] = demangle(symbol);
    return name + "|" + signature;
  };
  EXPECT_EQ(both("_ZNK4shop4Cart5totalEiPc"), "shop::Cart::total|(int, char*) const");
  EXPECT_EQ(both("_Z3maxIiET_S0_S0_"), "max<int>|(int, int)");
  EXPECT_EQ(both("_ZN1AclEv.cold"), "A::operator()|()");
  EXPECT_EQ(both("_ZN4core3fmt5write17h0123456789abcdefE"), "core::fmt::write|");
  EXPECT_EQ(both("_ZN4core3fmt5write17h0123456789abcdefE.llvm.42"), "core::fmt::write|");
  EXPECT_EQ(both("_RNvNtCs1234_4shop4cart5total"), "shop::cart::total|");
  EXPECT_EQ(both("_Znot"), "_Znot|");
}

TEST(Demangle, LeavesASymbolThatExpandsWithoutEnd) {
  std::string symbol = "_Z1fI1AIiiE";
  for (const char previous : std::string_view{"123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"}) {
    symbol += std::string{"S0_IS"} + previous + "_S" + previous + "_E";
  }
  symbol += "Evv";
  EXPECT_EQ(demangle(symbol).name, symbol);
  EXPECT_EQ(demangle("_Z1fI1AIiiES0_IS1_S1_EEvv").name,
            "f<A<int, int>, A<A<int, int>, A<int, int> > >");
}

TEST(OtherLanguages, GoHasTheSameNamesStrippedOrNot) {
  SKIP_UNLESS(on_path("go"), "needs Go");
  const TempDir directory;
  const auto source = directory.write("main.go", R"(package main
type Cart struct{ n int }
//go:noinline
func (c *Cart) Total() int { return c.n * 3 }
func main() { println((&Cart{2}).Total()) }
)");
  for (const Command& mode : {Command{}, Command{"-buildmode=pie"},
                              Command{"-buildmode=pie", "-ldflags=-linkmode=external"}}) {
    const std::string program = directory / "main";
    output_of(Command{"env", "GOPROXY=off", "GOTOOLCHAIN=local", "go", "build", "-o", program} +
              mode + Command{source});
    const FileOffset total = offset_of(program, "main.(*Cart).Total", 1);
    const FileOffset assembly = offset_of(program, "runtime.futex.abi0", 1);
    EXPECT_THAT(Named{program}.chain(total), ElementsAre("main.(*Cart).Total:4"));
    EXPECT_EQ(Named{program}.name(assembly), "runtime.futex");
    output_of({"strip", program});
    EXPECT_THAT(Named{program}.chain(total), ElementsAre("main.(*Cart).Total"));
    EXPECT_EQ(Named{program}.name(assembly), "runtime.futex");
  }
}

TEST(OtherLanguages, RustIsDemangledAndMergesByFunctionWhenStripped) {
  SKIP_UNLESS(on_path("rustc"), "needs Rust");
  const TempDir directory;
  const auto source = directory.write("shop.rs", R"(mod cart {
  #[inline(never)] pub fn total(n: usize) -> usize { n * n + 7 }
}
#[no_mangle] pub extern "C" fn entry(n: usize) -> usize { cart::total(n) + 1 }
)");
  for (const Command& scheme : {Command{}, Command{"-Csymbol-mangling-version=v0"}}) {
    const std::string library = directory / "libshop.so";
    output_of(Command{"rustc", "-O", "-g", "--crate-type=cdylib", "-o", library, source} + scheme);
    std::string symbol = output_of({"sh", "-c", "nm -j \"$0\" | grep 4cart5total", library});
    symbol.pop_back();
    const FileOffset start = offset_of(library, symbol);
    const FileOffset later{raw(start) + 4};
    EXPECT_THAT(Named{library}.chain(later), ElementsAre("shop::cart::total:2"));
    output_of({"strip", library});
    Named stripped{library};
    EXPECT_THAT(stripped.name(later), testing::StartsWith("libshop.so+0x"));
    EXPECT_EQ(stripped.name(later), stripped.name(start));
  }
}

}  // namespace
}  // namespace jvmbpf::test
