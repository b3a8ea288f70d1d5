#pragma once

#include <span>
#include <vector>

#include "userspace/profile/profile.h"

namespace jvmbpf {

struct FollowedStack {
  std::uint32_t wait;  // Its place among those that were given.
  StackId stack;
  double weight;
};

// For `--follow`: continues each wait with what the thread that it waited for did meanwhile, and so
// on. The stacks are added to the profile, and come in the order
// of the waits.
std::vector<FollowedStack> follow_waits(std::span<const Sample> waits, Profile& profile);

}  // namespace jvmbpf
