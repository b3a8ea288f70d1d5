#include <gtest/gtest.h>

#include "base/clock.h"
#include "base/frame_table.h"
#include "base/thread_work.h"
#include "userspace/record/pipeline/process_budgets.h"
#include "userspace/record/process/address_space.h"

namespace jvmbpf::test {
namespace {

constexpr Pid kCostly{1}, kOther{2};

TEST(ProcessBudgets, GiveACostlyProcessAQuarterOfTheTimeAfterFiveSeconds) {
  ProcessBudgets budgets;
  Nanos used = 0;
  constexpr Nanos kStep = 100 * kMillisecond;
  for (Nanos time = 0; time < 1000 * kSecond; time += kStep) {
    ASSERT_TRUE(budgets.allows(kOther, time));
    if (!budgets.allows(kCostly, time)) continue;
    budgets.bill(kCostly, time + kStep, kStep, 0);
    used += kStep;
  }
  EXPECT_NEAR(static_cast<double>(used) / kSecond, 255, 4);
}

TEST(ProcessBudgets, NeverHoldBackOrdinarySamplesAtAnyRate) {
  ProcessBudgets budgets;
  for (Nanos time = 0; time < 100 * kSecond; time += kMillisecond) {
    budgets.bill(kCostly, time, kMillisecond, 50);
    ASSERT_TRUE(budgets.allows(kCostly, time));
  }
}

TEST(ProcessBudgets, CountTheNamesThatAProcessMakesUp) {
  ProcessBudgets budgets;
  FrameTable frames;
  int megabytes = 0;
  for (const Nanos start = now(); megabytes < 200 && budgets.allows(kCostly, start); ++megabytes) {
    const ProcessBudgets::Meter meter{budgets, kCostly};
    frames.intern({.name = std::to_string(megabytes) + std::string(1 << 20, 'x')});
  }
  EXPECT_NEAR(megabytes, 128, 2);
  EXPECT_TRUE(budgets.allows(kOther, now()));
}

TEST(ProcessBudgets, CountTheTimeThatAProcessMakesUsWait) {
  ProcessBudgets budgets;
  {
    const ProcessBudgets::Meter meter{budgets, kCostly};
    thread_work.time_waited += 1000 * kSecond;
  }
  { const ProcessBudgets::Meter meter{budgets, kOther}; }
  EXPECT_FALSE(budgets.allows(kCostly, now()));
  EXPECT_TRUE(budgets.allows(kOther, now()));
}

TEST(AddressSpaceOfAHoarder, StaysWithinItsLimitWhenOneMappingIsSplitWithoutEnd) {
  AddressSpace space;
  space.add({VirtAddr{0}, VirtAddr{1 << 30}, FileOffset{}, 0, ""}, 0);
  for (std::uint64_t page = 1; page < 3 * AddressSpace::kMaxMappings; page += 2) {
    space.add({VirtAddr{page << 12}, VirtAddr{(page + 1) << 12}, FileOffset{}, page, "/a"}, 1);
    ASSERT_LE(space.current().size(), AddressSpace::kMaxMappings);
  }
  EXPECT_EQ(space.find(VirtAddr{1 << 12}, 2)->inode, 1U);
}

TEST(AddressSpaceOfAHoarder, KeepsShortPathsAndIsNotCopiedToEachChild) {
  AddressSpace space;
  const auto add = [&](std::uint64_t page) {
    space.add({VirtAddr{page << 12}, VirtAddr{(page + 1) << 12}, FileOffset{}, page,
               std::string(4000, '/') + "libjvm.so"},
              0);
  };
  add(1);
  EXPECT_EQ(space.current()[0].path, "/.../libjvm.so");
  EXPECT_EQ(space.inherited().current().size(), 1U);
  for (std::uint64_t page = 2; page < 4000; ++page) add(page);
  EXPECT_TRUE(space.inherited().current().empty());
}

}  // namespace
}  // namespace jvmbpf::test
