#pragma once

#include <cstdint>
#include <optional>

#include "base/types.h"

namespace jvmbpf {

// A MappingCounter, from perf's records. The first call starts counting, until we exit.
std::optional<std::uint64_t> count_mappings_off_disk(Pid pid);

}  // namespace jvmbpf
