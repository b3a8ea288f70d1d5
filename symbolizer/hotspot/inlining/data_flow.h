#pragma once

#include <span>

#include "symbolizer/hotspot/inlining/anchors.h"

namespace jvmbpf {

// Follows registers through straight code, and adds to `evidence` which instructions use what an
// anchor has checked, and which compute what one will.
void follow_checked_values(const InstructionSet& machine, std::span<const Instruction> code,
                           std::span<Evidence> evidence);

}  // namespace jvmbpf
