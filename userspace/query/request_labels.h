#pragma once

#include "userspace/profile/profile.h"
#include "userspace/query/trim.h"

namespace jvmbpf {

// Gives each sample that was added since `mark` the route and trace of the request that its thread
// was serving, where that is certain. The recorder can't: it knows only when a request has ended.
void label_with_requests(const ProfileMark& mark, Profile& profile);

}  // namespace jvmbpf
