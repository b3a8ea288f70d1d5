#pragma once

#include "base/result.h"
#include "userspace/query/view.h"

namespace jvmbpf {

// --focus, --hide, --only and --collapse-recursion. It adds the stacks that they make, and fills
// Profile::reshaped. Samples keep their own, which filters and findings go by.
Result<void> reshape_stacks(Profile& profile, const View& view);

}  // namespace jvmbpf
