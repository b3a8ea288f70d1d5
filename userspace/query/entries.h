#pragma once

#include "userspace/query/own_code.h"

namespace jvmbpf {

// For each sample, the method of the user's own at which its work entered. Empty if none is known.
std::vector<std::string_view> entries_of(const Profile& profile, const OwnCode& own,
                                         const std::vector<const Sample*>& samples);
// For `--by entry`: labels each sample with that.
void label_entries(Profile& profile, const OwnCode& own);

}  // namespace jvmbpf
