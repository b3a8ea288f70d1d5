#pragma once

#include <cstdint>

#include "userspace/profile/profile.h"

namespace jvmbpf {

// The HTML report knows these by number.
enum class ThreadRole : std::uint8_t { kApplication, kGc, kCompiler };

// Tells HotSpot's collector and compiler threads by their names.
ThreadRole thread_role(const Profile& profile, ThreadId id);

}  // namespace jvmbpf
