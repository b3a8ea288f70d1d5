// Each file in cases/ is a stack that the unwinder once got wrong, or a kind that it must keep
// getting right. To add one, save it with `record --save-cut-stacks`, fix the unwinder, and run
// this test with JVMBPF_TRIM=FILE: that rewrites the file, small and with today's walk as its
// outcome.
#include "symbolizer/unwind/replay.h"

#include <gtest/gtest.h>

#include <array>
#include <filesystem>

#include "symbolizer/unwind/replay_folder.h"
#include "tests/replay/saved_cases.h"
#include "tests/support/must.h"
#include "tests/support/temp_dir.h"

namespace jvmbpf::test {
namespace {

constexpr SavedCases kCases{"tests/replay/cases"};

class Replay : public ::testing::TestWithParam<std::string> {};

TEST_P(Replay, GivesTheSavedStack) { kCases.expect_the_saved_stack(GetParam()); }

INSTANTIATE_TEST_SUITE_P(, Replay, ::testing::ValuesIn(kCases.names()),
                         [](const auto& info) { return info.param; });

TEST(ReplayFile, SurvivesDamagedMemory) { kCases.expect_walks_of_damaged_memory_to_end(); }

TEST(ReplayFile, ReadsBackAsWritten) {
  for (const std::string& name : kCases.names()) {
    const std::string text = format_replay_case(kCases.load(name));
    std::string saved_on_windows;
    for (const char c : text) saved_on_windows += c == '\n' ? "\r\n\r\n" : std::string(1, c);
    EXPECT_EQ(format_replay_case(must(parse_replay_case(saved_on_windows))), text);
  }
}

TEST(ReplayFile, NamesTheLineThatIsWrong) {
  const auto error_of = [](std::string_view text) {
    return parse_replay_case(text).error().text();
  };
  EXPECT_EQ(error_of("stop root\nmemory 10 2\n+ 1 aabb\n"), "line 3 is no part of a replay case");
  EXPECT_EQ(error_of("colour 1\n"), "line 1 is no part of a replay case");
  EXPECT_EQ(error_of(""), "not a replay case: it has no \"stop\" line");
}

TEST(ReplayFolder, SavesACutWalkThatReplaysTheSame) {
  const TempDir temp;
  const std::string path = temp.path() + "/cases";
  ASSERT_TRUE(ReplayFolder::prepare(path));
  EXPECT_FALSE(ReplayFolder::prepare(path + "/no/parent"));

  // A function that returns to an address with no code.
  std::array<std::uint64_t, 512> page{0x5000};
  const StackCopy stack{VirtAddr{0x10000}, std::as_bytes(std::span{page})};
  std::array<__u64, USER_REGISTERS> registers{};
  registers[REG_SP] = 0x10000;
  const RuleLookup rules = [](VirtAddr pc, unwind_rule& rule) {
    rule = {.cfa_offset = 8,
            .cfa = CFA_REGISTER,
            .cfa_register = REG_SP,
            .return_register = NO_REGISTER};
    return raw(pc) == 0x4000 ? STOP_NONE : STOP_NO_MAPPING;
  };
  const walk_position start = position_at(VirtAddr{0x4000}, registers, 0);
  const WalkInput input{start, stack, stack, rules};
  HostWalker walker;
  ReplayFolder{path}.save_if_cut(input, walker.run(input));

  const std::string file = path + "/4000.case";
  using std::filesystem::perms;
  EXPECT_EQ(std::filesystem::status(file).permissions(), perms::owner_read | perms::owner_write);
  const WalkResult walk = replay(read_case(file), walker);
  EXPECT_EQ(outcome_text(walk.frames, walk.stop),
            "frame 0 1 4000 0\nstop unknown code address\nmax_depth 800\n");
}

TEST(ReplayFile, TrimsToACaseWithTheSameTop) { kCases.expect_trimming_to_keep_the_top(); }

}  // namespace
}  // namespace jvmbpf::test
