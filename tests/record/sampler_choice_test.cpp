#include "userspace/record/kernel/sampler_choice.h"

#include <gmock/gmock.h>

#include <string>

#include "tests/support/skip.h"

namespace jvmbpf {
namespace {

// Why the sampler for that kernel has no walker, or "".
std::string why_it_copies(const KernelVersion& kernel, __u32 ring_bytes = 1 << 20) {
  const auto sampler = load_best_sampler(
      {.period = kSecond, .target = TARGET_ALL, .max_depth = MAX_FRAMES, .ring_bytes = ring_bytes},
      {.kernel = kernel});
  if (!sampler) return "no sampler";
  return sampler->why_no_walker() != nullptr ? sampler->why_no_walker()->message() : "";
}

TEST(SamplerChoice, CopiesWhereTheWalkerIsMissingUnsafeOrRefused) {
  REQUIRE_BPF();
  EXPECT_EQ(why_it_copies({6, 1, 36}), "");
  EXPECT_THAT(why_it_copies({5, 16, 20}), ::testing::HasSubstr("too old"));
  EXPECT_THAT(why_it_copies({6, 2, 16}), ::testing::HasSubstr("can freeze"));
  // Only the walker has a ring, and the kernel takes none of this size.
  EXPECT_THAT(why_it_copies({6, 12, 0}, 0), ::testing::HasSubstr("the kernel refused"));
}

}  // namespace
}  // namespace jvmbpf
