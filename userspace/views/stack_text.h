#pragma once

#include <string>
#include <vector>

#include "userspace/query/call_tree.h"
#include "userspace/query/overview.h"

namespace jvmbpf {

// The stacks with the most self time, each from its leaf. Runs of frames that are not the user's
// are folded. The tree is that of Overview::busy.
std::vector<std::string> hottest_stacks(const Overview& overview, const CallTree& tree);

}  // namespace jvmbpf
