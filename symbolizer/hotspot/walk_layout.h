#pragma once

#include "base/memory.h"
#include "base/result.h"
#include "bpf/unwind/hotspot_layout.h"
#include "symbolizer/hotspot/vm_structs.h"

namespace jvmbpf {

// What the unwinder must know of a JVM; it holds for the JVM's life. The error's code is EAGAIN
// while the JVM is too young, and ENOTSUP if it lacks something, which the message names.
Result<hotspot_layout> read_walk_layout(const VmStructs& vm, const Memory& memory);

}  // namespace jvmbpf
