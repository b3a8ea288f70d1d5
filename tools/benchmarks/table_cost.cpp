#include "base/clock.h"
#include "base/file.h"
#include "symbolizer/unwind/unwind_table.h"
#include "tests/support/must.h"
#include "tools/benchmarks/benchmarks.h"

namespace jvmbpf::bench {
namespace {

double milliseconds_for_a_span(const std::string& path) {
  constexpr std::uint64_t kSpans = 32, kSpanBytes = 32 << 10;
  ElfFile file = must(ElfFile::open(must(open_regular(path))));
  const Elf64_Shdr text = file.section(".text")->header;
  UnwindTable table{std::move(file)};
  const Nanos start = now(CLOCK_THREAD_CPUTIME_ID);
  for (std::uint64_t i = 0; i < kSpans; ++i) {
    const std::uint64_t start =
        (text.sh_offset + text.sh_size / kSpans * i) / kSpanBytes * kSpanBytes;
    for (std::uint64_t offset = start; offset < start + kSpanBytes; offset += CHUNK_BYTES) {
      if (table.compile_chunk(static_cast<std::uint32_t>(offset / CHUNK_BYTES)).empty()) {
        throw std::runtime_error("a chunk of " + path + " has no rules");
      }
    }
  }
  return static_cast<double>(now(CLOCK_THREAD_CPUTIME_ID) - start) / kMillisecond / kSpans;
}

}  // namespace

// Chromium has tables for under 1% of its code, so its rules come from its instructions.
void table_cost(Effort effort, Results& results) {
  for (int round = 0; round < effort.rounds(5); ++round) {
    results.add({"git", milliseconds_for_a_span("/usr/bin/git"), "ms"});
    results.add(
        {"Chromium", milliseconds_for_a_span("/usr/lib/chromium/chromium"), "ms", {}, "git"});
  }
  results.require_at_most("Chromium over git", results.ratio("Chromium"), 10);
}

}  // namespace jvmbpf::bench
