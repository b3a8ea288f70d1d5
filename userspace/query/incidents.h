#pragma once

// The times in a `watch` directory when something grew.

#include <string>
#include <vector>

#include "userspace/query/selection.h"

namespace jvmbpf {

struct Incident {
  // Of the selection's unit, per nanosecond.
  struct Growth {
    std::string process;
    std::string function;  // Empty for all of the process.
    double usual = 0;
    double during = 0;
  };

  TimeRange time;            // On the profile's time line.
  TimeRange baseline;        // An earlier time to compare it with.
  bool goes_on = false;      // To the end of the range.
  double excess = 0;         // In the selection's unit, beyond the usual.
  std::vector<Growth> grew;  // The most first.
};

// In the order of time. None for any other input, or for an event that is a list at each file's
// end.
std::vector<Incident> find_incidents(const Selection& selection);

}  // namespace jvmbpf
