#pragma once

#include <memory>

#include "userspace/record/event_plan.h"
#include "userspace/record/hooks.h"
#include "userspace/record/options.h"

namespace jvmbpf {

// The BPF walker, or else perf's copies, with the target installed. Without BPF, the agents' timers
// if they can serve. The arguments must outlive the result.
Result<std::unique_ptr<Source>> open_best_source(const RecordOptions& options,
                                                 const EventPlan& events, Target& target,
                                                 const RecordHooks& hooks, MappedFiles& files,
                                                 FrameTable& frames);

}  // namespace jvmbpf
