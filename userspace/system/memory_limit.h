#pragma once

#include <cstdint>
#include <string>

#include "base/types.h"

namespace jvmbpf {

// The directory with a process's memory files, v1 or v2. Empty if it can't be seen.
std::string memory_cgroup_of(Pid pid);

// What can be added to that cgroup before it, or one above it, has a process killed. It looks no
// further than `enough`, and is cheap where there is that much.
std::uint64_t memory_left(std::string directory, std::uint64_t enough);

}  // namespace jvmbpf
