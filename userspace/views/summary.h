#pragma once

#include "userspace/formats/output.h"
#include "userspace/profile/profile.h"

namespace jvmbpf {

// For the end of `record`: the busiest processes and functions, and what was kept, lost and cut.
Result<void> write_summary(const Profile& profile, Output& out);

// What `record` ends with. Of a profile with more samples and spans than `most_items` it looks at
// the last part, so that the wait for it stays short.
Result<void> write_top_findings(Profile profile, Output& out, std::size_t most_items = 500'000);

// What `info` prints.
Result<void> write_info(const Profile& profile, Output& out);
Result<void> write_json_info(const Profile& profile, Output& out);

}  // namespace jvmbpf
