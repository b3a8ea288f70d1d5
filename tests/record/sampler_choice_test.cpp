#include "userspace/sources/sampler_choice.h"

#include <gmock/gmock.h>

#include "tests/support/must.h"
#include "tests/support/skip.h"
#include "userspace/system/kernel_freeze.h"

namespace jvmbpf {
namespace {

TEST(SamplerChoice, WalksInTheKernelWithTheTaskHelpersAndWithout) {
  REQUIRE_BPF();
  for (const __u32 has_helpers : {0, has_task_helpers() ? 1 : 0}) {
    const auto sampler = test::must(Sampler::load({.period = kSecond,
                                                   .target = TARGET_ALL,
                                                   .max_depth = MAX_FRAMES,
                                                   .ring_bytes = 1 << 20,
                                                   .has_task_helpers = has_helpers},
                                                  false, std::nullopt));
    EXPECT_TRUE(sampler->try_walker(std::nullopt));
  }
}

template <bool kLocks, bool kFixed>
std::optional<UserCopyCode> code() {
  return UserCopyCode{kLocks, kFixed};
}

TEST(KernelFreeze, IsJudgedByTheCodeWhereTheVersionLeavesADoubt) {
  const auto hidden = [] { return std::optional<UserCopyCode>{}; };
  EXPECT_TRUE(can_freeze({6, 1, 35}, true, code<true, false>));
  EXPECT_TRUE(can_freeze({5, 14, 0}, true, code<true, false>));  // A backport of the cause alone.
  EXPECT_TRUE(can_freeze({5, 14, 0}, true, hidden));
  EXPECT_FALSE(can_freeze({6, 2, 16}, true, code<true, true>));
  EXPECT_FALSE(can_freeze({5, 14, 0}, true, code<false, false>));
  EXPECT_FALSE(can_freeze({6, 1, 36}, true, hidden));
  EXPECT_FALSE(can_freeze({5, 10, 0}, false, hidden));
}

TEST(KernelFreeze, SelinuxIsAskedOnlyBeforeTheFixAndItsBackports) {
  for (const KernelVersion& version : {KernelVersion{5, 8, 0}, {5, 10, 42}, {5, 12, 9}}) {
    EXPECT_TRUE(asks_selinux_at_each_read(version)) << kernel_name(version);
  }
  for (const KernelVersion& version : {KernelVersion{4, 18, 0}, {5, 10, 43}, {5, 14, 0}}) {
    EXPECT_FALSE(asks_selinux_at_each_read(version)) << kernel_name(version);
  }
}

// every_kernel_test.cpp runs this in each guest too, and reads what it prints.
TEST(KernelFreeze, TheRunningKernelsCodeCanBeRead) {
  REQUIRE_BPF();
  const auto found = read_user_copy_code();
  ASSERT_TRUE(found);
  std::printf("takes the lock: %d, has the fix: %d\n", found->takes_vmap_lock, found->has_fix);
  EXPECT_TRUE(found->has_fix || !found->takes_vmap_lock);
}

}  // namespace
}  // namespace jvmbpf
