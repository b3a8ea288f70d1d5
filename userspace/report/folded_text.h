#pragma once

#include <cstdint>

#include "userspace/profile/selection.h"

namespace jvmbpf {

// How much of the selection's unit a folded count stands for: a tick for `cpu`, and otherwise 1.
std::uint64_t folded_tick(const Profile& profile, const Selection& selection);

}  // namespace jvmbpf
