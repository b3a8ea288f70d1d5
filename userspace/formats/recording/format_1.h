#pragma once

// What a recording of format 1 left unsaid. Only here does an event's name decide anything.

#include <cstddef>

#include "userspace/profile/profile.h"

namespace jvmbpf::recording {

// Adds the description.
Event upgrade_format_1_event(const Event& event);

// Gives the intervals of the chunk that was just decoded their starts and durations.
void upgrade_format_1_samples(Profile& profile, std::size_t first_sample, std::size_t first_span);

}  // namespace jvmbpf::recording
