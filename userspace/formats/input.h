#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "userspace/formats/recording/recording_reader.h"
#include "userspace/profile/compact.h"
#include "userspace/profile/profile.h"

namespace jvmbpf {

// Reads and merges the command line's INPUTs: recordings, `watch` directories, folded stacks or
// other profilers' files, each as PATH or PATH@FROM..TO. `-` is standard input. `compaction` is for
// the directories.
Result<Profile> load_profile(const std::vector<std::string>& inputs,
                             const std::optional<Compaction>& compaction = {},
                             std::size_t memory_limit = memory_for_profiles());

// Whether PATH would be read as a `watch` directory.
bool is_history(const std::string& path);

}  // namespace jvmbpf
