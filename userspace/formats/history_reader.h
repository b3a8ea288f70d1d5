#pragma once

#include <optional>
#include <string>

#include "base/result.h"
#include "userspace/profile/compact.h"

namespace jvmbpf {

// Adds a time range of a `watch` directory to `profile`, and opens only the files that cover it.
// The bounds are as for parse_time_range(). `watch` may be running. Without `compaction`, memory
// grows with the number of samples.
Result<void> read_history(const std::string& directory, const std::string& from,
                          const std::string& to, const std::optional<Compaction>& compaction,
                          std::size_t memory_limit, Profile& profile);

// How long the recording at `path` is, by what is whole in it.
Result<Nanos> read_length(const std::string& path);

}  // namespace jvmbpf
