// tests/replay for the arm64 stacks in cases/.
#include "tests/replay/saved_cases.h"

namespace jvmbpf::test {
namespace {

constexpr SavedCases kArm64Cases{"tests/arm64/cases"};

class Arm64Replay : public ::testing::TestWithParam<std::string> {};

TEST_P(Arm64Replay, GivesTheSavedStack) { kArm64Cases.expect_the_saved_stack(GetParam()); }

INSTANTIATE_TEST_SUITE_P(, Arm64Replay, ::testing::ValuesIn(kArm64Cases.names()),
                         [](const auto& info) { return info.param; });

TEST(Arm64ReplayFile, SurvivesDamagedMemory) {
  kArm64Cases.expect_walks_of_damaged_memory_to_end();
}

TEST(Arm64ReplayFile, TrimsToACaseWithTheSameTop) { kArm64Cases.expect_trimming_to_keep_the_top(); }

}  // namespace
}  // namespace jvmbpf::test
