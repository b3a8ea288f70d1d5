#pragma once

#include <string_view>

#include "base/result.h"
#include "userspace/profile/profile.h"

namespace jvmbpf {

// The range that --from and --to name, within something that began at `start_unix_time` and lasted
// `duration`. A bound counts from the start, from the end if it is negative, or is local clock time
// if it has a colon. An empty one is no bound.
Result<TimeRange> parse_time_range(std::string_view from, std::string_view to,
                                   Nanos start_unix_time, Nanos duration);

}  // namespace jvmbpf
