#pragma once

#include "base/memory.h"
#include "bpf/unwind/abi.h"

namespace jvmbpf {

// An address in the frame's instruction. A return address can lie past the end of its function.
inline VirtAddr instruction_of(const raw_frame& frame) {
  return VirtAddr{std::uint64_t{frame.address} - ((frame.flags & FRAME_EXACT_PC) != 0 ? 0 : 1)};
}

}  // namespace jvmbpf
