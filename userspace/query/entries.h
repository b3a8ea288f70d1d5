#pragma once

#include "userspace/query/own_code.h"

namespace jvmbpf {

// For `--by entry`: labels each sample with the method of the user's own at which its work entered.
void label_entries(Profile& profile, const OwnCode& own);

}  // namespace jvmbpf
