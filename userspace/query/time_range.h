#pragma once

#include <string>
#include <string_view>

#include "base/result.h"
#include "userspace/profile/profile.h"

namespace jvmbpf {

// The range that --from and --to name, within something that began at `start_unix_time` and lasted
// `duration`. A bound counts from the start, from the end if it is negative, or is a clock time as
// clock_time.h reads them. An empty one is no bound.
Result<TimeRange> parse_time_range(std::string_view from, std::string_view to,
                                   Nanos start_unix_time, Nanos duration);

// A time in the profile as --from would take it: "1.25 s", or in a `watch` directory a clock time.
std::string format_moment(const Profile& profile, Nanos time);

}  // namespace jvmbpf
