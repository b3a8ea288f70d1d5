#pragma once

#include "userspace/record/recorder.h"
#include "userspace/record/target/target.h"

namespace jvmbpf {

// As record(), where BPF can't be had for the reason `no_bpf`: the agents of the target's JVMs
// sample them with CPU timers. A request that needs more fails with that reason.
Result<void> record_with_timers(const RecordOptions& options, Target& target, ChildCommand* command,
                                const RecordHooks& hooks, const Error& no_bpf);

}  // namespace jvmbpf
