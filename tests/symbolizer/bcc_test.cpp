// BCC's resolver shares no code with ours, so it is a second opinion on real libraries.

#include <bcc/bcc_syms.h>
#include <dlfcn.h>
#include <gtest/gtest.h>
#include <link.h>

#include <map>
#include <random>

#include "symbolizer/elf/symbol_name.h"
#include "tests/support/jdk.h"
#include "tests/symbolizer/sample_program.h"

namespace jvmbpf::test {
namespace {

void expect_agreement_with_bcc(const std::string& library) {
  void* handle = ::dlopen(library.c_str(), RTLD_LAZY);
  ASSERT_NE(handle, nullptr) << library;
  link_map* loaded = nullptr;
  ASSERT_EQ(::dlinfo(handle, RTLD_DI_LINKMAP, &loaded), 0);
  const std::string path = loaded->l_name;

  // BCC gives any one of a function's aliases, so ours must be a name that it has for that start.
  static std::multimap<std::uint64_t, std::string> aliases;
  aliases.clear();
  bcc_foreach_function_symbol(path.c_str(), [](const char* name, std::uint64_t address) {
    const std::string symbol = name;
    aliases.emplace(address, demangle(symbol.substr(0, symbol.find('@'))).name);
    return 0;
  });
  bcc_symbol_option options{.use_debug_file = 1,
                            .use_symbol_type = (1 << STT_FUNC) | (1 << STT_GNU_IFUNC)};
  void* resolver = bcc_symcache_new(::getpid(), &options);

  const ElfFile file = open_elf(path);
  const Elf64_Shdr text = file.section(".text")->header;
  Named named{path};
  std::mt19937 random{1};
  int compared = 0;
  for (int i = 0; i < 3000; ++i) {
    const std::uint64_t within = random() % text.sh_size;
    bcc_symbol theirs{};
    if (bcc_symcache_resolve_no_demangle(resolver, loaded->l_addr + text.sh_addr + within,
                                         &theirs) != 0) {
      continue;
    }
    const std::string ours = named.name(FileOffset{text.sh_offset + within});
    const auto [first, last] = aliases.equal_range(text.sh_addr + within - theirs.offset);
    EXPECT_TRUE(std::any_of(first, last, [&](const auto& alias) { return alias.second == ours; }))
        << "we say " << ours << " and BCC says " << theirs.name;
    ++compared;
  }
  EXPECT_GT(compared, 1500);
  bcc_free_symcache(resolver, ::getpid());
}

TEST(AgreesWithBcc, OnLibc) { expect_agreement_with_bcc("libc.so.6"); }
TEST(AgreesWithBcc, OnLibstdcxx) { expect_agreement_with_bcc("libstdc++.so.6"); }
TEST(AgreesWithBcc, OnLibjvm) {
  expect_agreement_with_bcc(default_jdk().home + "/lib/server/libjvm.so");
}

}  // namespace
}  // namespace jvmbpf::test
