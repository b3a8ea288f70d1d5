#include <gtest/gtest.h>

#include "base/clock.h"
#include "base/frame_table.h"
#include "base/thread_work.h"
#include "userspace/tracker/process_budgets.h"
#include "userspace/tracker/process_table.h"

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

TEST(AddressSpaceOfAHoarder, IsReadAgainRatherThanGrowingWithoutEnd) {
  ProcessTable table;
  table.apply({1, kCostly, SidebandEvent::Renamed{"hoarder", true}});
  const ProcessImage& image = table.image_at(kCostly, 1, 0);
  table.apply({1, kCostly, MappedRange{VirtAddr{0}, VirtAddr{1 << 30}, FileOffset{}, 0, ""}});
  for (std::uint64_t page = 1; page < 3 * ProcessTable::kSpareMappings; page += 2) {
    const VirtAddr start{page << 12}, end{(page + 1) << 12};
    table.apply({2, kCostly, MappedRange{start, end, FileOffset{}, page, "/a"}});
    ASSERT_LE(image.space.size(), ProcessTable::kSpareMappings + 1);
  }
  EXPECT_FALSE(image.mappings_known);
}

TEST(AddressSpaceOfAHoarder, KeepsShortPathsAndIsNotCopiedToEachChild) {
  AddressSpace space;
  const auto add = [&](std::uint64_t page) {
    space.add({VirtAddr{page << 12}, VirtAddr{(page + 1) << 12}, FileOffset{}, page,
               std::string(4000, '/') + "libjvm.so"},
              0);
  };
  add(1);
  EXPECT_EQ(space.current()[0]->path, "/.../libjvm.so");
  EXPECT_EQ(space.inherited().size(), 1U);
  for (std::uint64_t page = 2; page < 4000; ++page) add(page);
  EXPECT_EQ(space.inherited().size(), 0U);
}

}  // namespace
}  // namespace jvmbpf::test
