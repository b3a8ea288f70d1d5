#pragma once

#include "userspace/formats/output.h"
#include "userspace/profile/profile.h"

namespace jvmbpf {

// For the end of `record`: the busiest processes and functions, and what was kept, lost and cut.
Result<void> write_summary(const Profile& profile, Output& out);

// What `info` prints.
Result<void> write_info(const Profile& profile, Output& out);
Result<void> write_json_info(const Profile& profile, Output& out);

}  // namespace jvmbpf
