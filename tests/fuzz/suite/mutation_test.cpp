// A short, repeatable run of each fuzzer's entry point. tools/fuzz does the long ones.
#include <gtest/gtest.h>

#include <ostream>
#include <random>

#include "tests/fuzz/targets/targets.h"

namespace jvmbpf::test {

static void PrintTo(const FuzzTarget& target, std::ostream* stream) { *stream << target.name; }

namespace {

std::string mutated(std::string input, std::mt19937& random) {
  constexpr std::uint64_t kEdges[] = {0, 1, 0x7f, 0x8000, INT32_MAX, INT64_MAX, UINT64_MAX};
  for (auto changes = 1 + random() % 3; changes > 0 && !input.empty(); --changes) {
    const std::size_t at = random() % input.size();
    const std::size_t width = std::size_t{1} << random() % 4;
    switch (random() % 8) {
      case 0:
        input.erase(at, width);
        break;
      case 1:
        input.insert(at, input.substr(random() % input.size(), 8 * width));
        break;
      case 2:
      case 3:
        input.replace(at, width, bytes_of(kEdges[random() % std::size(kEdges)]), 0, width);
        break;
      default:
        input[at] = static_cast<char>(input[at] ^ 1 << random() % 8);
    }
  }
  return input;
}

struct Mutations : testing::TestWithParam<FuzzTarget> {};

TEST_P(Mutations, BreakNoPromise) {
  const FuzzTarget& target = GetParam();
  const std::vector<std::string> seeds = target.seeds();
  for (std::size_t i = 0; i < seeds.size(); ++i) EXPECT_TRUE(target.run(seeds[i])) << "seed " << i;

  const int rounds =
      target.name == "hotspot" || target.name == "python" || target.name == "recording" ? 200 : 600;
  std::mt19937 random{1};
  int accepted = 0;
  for (int round = 0; round < rounds; ++round) {
    ASSERT_NO_THROW(accepted += target.run(mutated(seeds[round % seeds.size()], random))) << round;
  }
  RecordProperty("accepted", accepted);
  EXPECT_GT(accepted, 0) << "no mutation got to the end of the parser";
  EXPECT_LT(accepted, rounds) << "no mutation did any damage";
}

INSTANTIATE_TEST_SUITE_P(, Mutations, testing::ValuesIn(fuzz_targets()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace jvmbpf::test
