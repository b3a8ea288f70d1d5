#pragma once

#include <sys/types.h>

#include <cstdint>

#include "base/types.h"

// What we cost, with our helper processes. A command that we run for the user is none of them.
namespace jvmbpf {

// A child, whose pid must stay ours until helper_has_ended().
void helper_has_started(pid_t pid);
void helper_has_ended(pid_t pid);
// For a helper that we can't watch, and that tells us itself.
void add_helper_cpu_time(Nanos time);

Nanos own_cpu_time();
// Our peak, and what helpers hold now that they don't share with us.
std::uint64_t own_peak_resident_bytes();

}  // namespace jvmbpf
