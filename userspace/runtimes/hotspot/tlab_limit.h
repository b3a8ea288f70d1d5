#pragma once

#include <cstdint>
#include <optional>

#include "symbolizer/hotspot/vm_structs.h"

namespace jvmbpf {

// For AgentRequest::tlab_limit_slot: where the heap's vtable has the function that limits a TLAB.
std::optional<std::uint32_t> find_tlab_limit_slot(const VmStructs& vm, const Memory& memory);

}  // namespace jvmbpf
