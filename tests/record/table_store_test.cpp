#include "userspace/resolver/table_store.h"

#include <gtest/gtest.h>

#include <cstring>

namespace jvmbpf {
namespace {

class TableStoreTest : public ::testing::Test {
 protected:
  TableStoreTest() {
    const auto self = static_cast<Pid>(::getpid());
    const auto ranges = read_executable_maps(self);
    for (const MappedRange& range : *ranges) {
      if (base_name(range.path) != "libc.so.6") continue;
      code_ = range;
      libc_ = files_.open(self, 0, range);
    }
  }

  // Compares the stored tables with the file's own, all over libc's code.
  void expect_rules_of_the_file(std::size_t cell_count) {
    std::vector<__u32> cells(cell_count);
    std::vector<unwind_rule> rules(MAX_RULES);
    TableStore store{{state_, cells, rules, {}}};
    UnwindTable table{*libc_->open_elf()};
    std::size_t with_a_table = 0, checked = 0;
    for (std::uint64_t at = 0; at < raw(code_.end) - raw(code_.start); at += 101, ++checked) {
      const FileOffset offset{raw(code_.offset) + at};
      unwind_rule stored{};
      ASSERT_EQ(store.find_rule(*libc_, offset, stored), STOP_NONE);
      const unwind_rule expected = table.rule_at(offset);
      ASSERT_EQ(std::memcmp(&stored, &expected, sizeof(stored)), 0) << raw(offset);
      with_a_table += stored.cfa == CFA_REGISTER;
    }
    EXPECT_GT(with_a_table, checked * 9 / 10);
  }

  sampler_state state_{};
  MappedFiles files_;
  MappedRange code_;
  std::shared_ptr<MappedFile> libc_;
};

TEST_F(TableStoreTest, HoldsTheRulesOfEveryAddress) {
  expect_rules_of_the_file(1 << 20);
  EXPECT_EQ(state_.generation, 1U);
}

TEST_F(TableStoreTest, StartsAgainWhenFullAndTellsTheKernelSide) {
  expect_rules_of_the_file(8192);
  EXPECT_GT(state_.generation, 1U);
}

}  // namespace
}  // namespace jvmbpf
