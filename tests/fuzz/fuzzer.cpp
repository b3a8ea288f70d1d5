// libFuzzer for the target that FUZZ_TARGET names. With FUZZ_SEEDS, it first puts the target's
// seeds in that folder. tools/fuzz runs it.
#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "tests/fuzz/targets/targets.h"
#include "tests/support/temp_dir.h"

static jvmbpf::test::FuzzTarget target;

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  using namespace jvmbpf::test;
  const char* name = std::getenv("FUZZ_TARGET");
  const std::vector<FuzzTarget> targets = fuzz_targets();
  const auto found = std::ranges::find(targets, name != nullptr ? name : "", &FuzzTarget::name);
  if (found == targets.end()) {
    fmt::print(stderr, "set FUZZ_TARGET to one of:");
    for (const FuzzTarget& each : targets) fmt::print(stderr, " {}", each.name);
    fmt::print(stderr, "\n");
    std::exit(2);
  }
  target = *found;
  const std::vector<std::string> seeds = target.seeds();
  const char* folder = std::getenv("FUZZ_SEEDS");
  for (std::size_t i = 0; folder != nullptr && i < seeds.size(); ++i) {
    write_file(fmt::format("{}/seed-{}", folder, i), seeds[i]);
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  target.run({data, size});
  return 0;
}
