#pragma once

#include <string>
#include <vector>

#include "base/result.h"
#include "userspace/profile/profile.h"

namespace jvmbpf {

// Reads and merges the command line's INPUTs: recordings or folded stacks, each as PATH or
// PATH@FROM..TO. `-` is standard input.
Result<Profile> load_profile(const std::vector<std::string>& inputs);

}  // namespace jvmbpf
