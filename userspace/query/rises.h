#pragma once

// Finds where a series of sampled values rises sharply above what came before.

#include <functional>

#include "userspace/query/code_series.h"

namespace jvmbpf {

struct Rise {
  std::size_t from = 0;  // Steps.
  std::size_t to = 0;
  double usual = 0;  // Values per nanosecond.
  double during = 0;
  double excess = 0;        // The sum of the values beyond the usual.
  bool is_routine = false;  // Its like comes again and again, as from a job on a timer.
};

// `matters` is asked of each that is beyond chance and beyond the ordinary ups and downs of load.
std::vector<Rise> find_rises(const StepSums& sums, const TimeSteps& steps,
                             const std::function<bool(const Rise&)>& matters);

}  // namespace jvmbpf
