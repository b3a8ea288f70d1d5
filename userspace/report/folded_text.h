#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "userspace/profile/selection.h"

namespace jvmbpf {

// A name as one frame of a folded line: `;` and control characters become `_`.
std::string folded_name(std::string_view name);

// How much of the selection's unit a folded count stands for: a tick for `cpu`, and otherwise 1.
std::uint64_t folded_tick(const Profile& profile, const Selection& selection);

}  // namespace jvmbpf
