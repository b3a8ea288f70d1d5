#pragma once

#include <cstddef>

#include "userspace/profile/profile.h"

namespace jvmbpf {

// How much a Profile held before an input was added to it.
struct ProfileMark {
  static ProfileMark of(const Profile& profile);
  std::ptrdiff_t samples, gauges, spans, recorded;
};

// Cuts what was added since `mark` to `kept`, which is a part of `whole`.
void trim_since(const ProfileMark& mark, TimeRange kept, TimeRange whole, Profile& profile);

}  // namespace jvmbpf
