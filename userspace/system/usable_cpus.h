#pragma once

#include <cstdint>
#include <optional>

#include "base/types.h"

namespace jvmbpf {

// How many CPUs a process can keep busy: by its affinity, and its cgroups' quotas rounded up.
std::optional<std::uint64_t> usable_cpus(Pid pid);

}  // namespace jvmbpf
