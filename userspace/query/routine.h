#pragma once

#include "userspace/query/rises.h"
#include "userspace/query/running_sums.h"

namespace jvmbpf {

// Whether bursts of at least half its size come all through the range: by the clock, or often.
bool recurs(const Rise& rise, const RunningSums& sums, const TimeSteps& steps);

}  // namespace jvmbpf
