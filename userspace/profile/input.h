#pragma once

#include <string>
#include <vector>

#include "base/result.h"
#include "userspace/profile/profile.h"

namespace jvmbpf {

// Reads and merges the command line's INPUTs: recordings, `watch` directories or folded stacks,
// each as PATH or PATH@FROM..TO. `-` is standard input.
Result<Profile> load_profile(const std::vector<std::string>& inputs);

// Whether PATH would be read as a `watch` directory.
bool is_history(const std::string& path);

}  // namespace jvmbpf
