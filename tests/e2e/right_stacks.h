#pragma once

#include <string>

#include "tests/support/stacks.h"

namespace jvmbpf::test {

// Whether the thread of that Java workload can ever have this complete stack.
bool is_possible_stack(const std::string& workload, const FoldedStack& stack);

// The frames, in order, under which that workload does its work.
Patterns working_frames(const std::string& workload);

}  // namespace jvmbpf::test
