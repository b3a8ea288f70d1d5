#pragma once

#include <string>

#include "base/result.h"
#include "userspace/profile/file_series.h"

namespace jvmbpf {

// Adds a time range of a `watch` directory to `profile`, and opens only the files that cover it.
// The bounds are as for parse_time_range(). `watch` may be running.
Result<void> read_history(const std::string& directory, const std::string& from,
                          const std::string& to, Profile& profile);

// How long the recording at `path` is, by what is whole in it.
Result<Nanos> read_length(const std::string& path);

}  // namespace jvmbpf
