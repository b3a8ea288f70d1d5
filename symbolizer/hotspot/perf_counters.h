#pragma once

#include <cstdint>
#include <string_view>

#include "symbolizer/hotspot/vm_structs.h"

namespace jvmbpf {

// The address of one of the 64-bit counters that jstat shows, or 0.
std::uint64_t find_perf_counter(const VmStructs& vm, const Memory& memory, std::string_view name);

}  // namespace jvmbpf
