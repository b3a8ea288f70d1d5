#pragma once

#include <absl/container/flat_hash_set.h>

#include <functional>
#include <span>

#include "userspace/profile/profile.h"

namespace jvmbpf {

using ProcessStack = std::pair<ProcessId, StackId>;

// Finds where Java threads wait for work in a loop of their own, by what they do and not by names.
// In doubt a wait is not idle. The stacks are as own_part_of() gives them.
absl::flat_hash_set<ProcessStack> find_idle_loops(
    const Profile& profile, std::span<const std::string> mine,
    const std::function<bool(const Sample&)>& is_idle_by_name);

}  // namespace jvmbpf
