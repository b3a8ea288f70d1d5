// JDK 8 has no heap sampler. It does report each new TLAB, and each object too large for the rest
// of the current one, to two functions of its own, which are probed from outside.
#pragma once

#include "userspace/events/java/jvm_probes.h"
#include "userspace/runtimes/hotspot/jvm.h"

namespace jvmbpf {

// None in a later JDK, or in one that is not walked. Their layout goes into the BPF `map`.
Result<JvmProbes::Points> tlab_points(const Jvm& jvm, Pid pid, int map);

}  // namespace jvmbpf
