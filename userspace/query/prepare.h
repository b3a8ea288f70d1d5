#pragma once

#include "base/result.h"
#include "userspace/query/view.h"

namespace jvmbpf {

// Works out what `--by entry`, `--by holder`, `--follow` and the options that reshape stacks show.
// Call it once, before selecting.
Result<void> prepare_for_view(Profile& profile, const View& view);

}  // namespace jvmbpf
