#pragma once

#include "base/memory.h"
#include "symbolizer/hotspot/vm_structs.h"
#include "userspace/runtimes/hotspot/policy.h"

namespace jvmbpf {

// All but `layout_known`, which is for the caller to set. It only reads. `vm` is null for a JVM
// whose tables can't be read.
JvmFacts read_jvm_facts(Pid pid, const VmStructs* vm, const Memory& memory);

}  // namespace jvmbpf
