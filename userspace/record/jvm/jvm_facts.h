#pragma once

#include <string>
#include <string_view>

#include "base/memory.h"
#include "symbolizer/hotspot/vm_structs.h"
#include "userspace/record/jvm/policy.h"

namespace jvmbpf {

// All but `layout_known`, which is for the caller to set. It only reads. `vm` is null for a JVM
// whose tables can't be read.
JvmFacts read_jvm_facts(Pid pid, const VmStructs* vm, const Memory& memory);

// Whether a cgroup or one of its ancestors has too little memory left for the agent and its method
// ids. `membership` is the text of /proc/PID/cgroup.
bool is_near_memory_limit(std::string_view membership,
                          const std::string& mounts = "/sys/fs/cgroup");

}  // namespace jvmbpf
