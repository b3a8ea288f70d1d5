#pragma once

#include <cstddef>

#include "userspace/profile/profile.h"

namespace jvmbpf {

// How much a Profile held before an input was added to it.
struct ProfileMark {
  static ProfileMark of(const Profile& profile);
  std::ptrdiff_t samples, gauges, spans, recorded;
};

// Drops what was added since `mark` and lies outside `kept`. A wait is cut to its part inside.
// Without `has_end`, nothing is too late.
void trim_since(const ProfileMark& mark, TimeRange kept, bool has_end, Profile& profile);

}  // namespace jvmbpf
