#include "tests/symbolizer/sample_program.h"

#include <cstdlib>

#include "base/file.h"
#include "tests/support/must.h"

namespace jvmbpf::test {
namespace {

// Ubuntu sets this for every user, and no test may reach a server that it didn't start.
[[maybe_unused]] const int kNoDebugServers = ::unsetenv("DEBUGINFOD_URLS");

constexpr const char* kSampleSource = R"(int puts(const char*);
static inline __attribute__((always_inline)) void inner(void) {
  __asm__ volatile("in_inner: nop");
}
static inline __attribute__((always_inline)) void middle(void) { inner(); }
static __attribute__((noinline)) int hidden(const char* text) { return puts(text) + 1; }
int outer(const char* text) {
  middle();
  return hidden(text) * 3;
}
int outer_alias(const char*) __attribute__((alias("outer")));
int __out(const char*) __attribute__((alias("outer")));
__asm__(".text; .globl unsized; unsized: nop; nop; nop; ret");
)";

}  // namespace

std::string compile_sample(const TempDir& directory, const Command& flags,
                           const std::string& compiler) {
  std::string library = directory / "libsample.so";
  output_of(Command{compiler, "-O1", "-shared", "-fPIC", "-o", library,
                    directory.write("sample.c", kSampleSource)} +
            flags);
  return library;
}

ElfFile open_elf(const std::string& path) { return must(ElfFile::open(must(open_regular(path)))); }

FileOffset offset_of(const std::string& path, const std::string& symbol, std::uint64_t plus) {
  const ElfFile file = open_elf(path);
  const auto address = file.find_symbol(symbol);
  const auto offset = address ? file.to_file_offset(ElfAddr{raw(*address) + plus}) : std::nullopt;
  if (!offset) throw std::runtime_error{"no " + symbol + " in " + path};
  return *offset;
}

Named::Named(const std::string& path, const std::string& root)
    : module(NativeModule::open(must(open_regular(root + path)), path,
                                root.empty() ? Fd{} : must(open_directory(root)), frames)) {}

Frame Named::function(FileOffset offset) { return frames[module.frames_at(offset).back()]; }

std::vector<std::string> Named::chain(FileOffset offset) {
  std::vector<std::string> names;
  for (const FrameId id : module.frames_at(offset)) {
    const Frame frame = frames[id];
    names.push_back(std::string{frame.name} +
                    (frame.line > 0 ? ":" + std::to_string(frame.line) : ""));
  }
  return names;
}

}  // namespace jvmbpf::test
