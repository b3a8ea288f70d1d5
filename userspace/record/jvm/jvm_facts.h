#pragma once

#include <string>

#include "base/memory.h"
#include "symbolizer/hotspot/vm_structs.h"
#include "userspace/record/jvm/policy.h"

namespace jvmbpf {

// All but `layout_known`, which is for the caller to set. It only reads. `vm` is null for a JVM
// whose tables can't be read.
JvmFacts read_jvm_facts(Pid pid, const VmStructs* vm, const Memory& memory);

// Whether the cgroup at `directory`, or one above it, has too little memory left for the agent and
// its method ids.
bool is_near_memory_limit(std::string directory);

}  // namespace jvmbpf
