// JDK 8 has no heap sampler. It does report each new TLAB, and each object too large for the rest
// of the current one, to two functions of its own, which are probed from outside.
#pragma once

#include "userspace/record/events/java/jvm_probes.h"
#include "userspace/record/jvm/jvm.h"

namespace jvmbpf {

// None in a later JDK, or in one that is not walked.
Result<JvmProbes::Points> tlab_points(const Jvm& jvm);

}  // namespace jvmbpf
