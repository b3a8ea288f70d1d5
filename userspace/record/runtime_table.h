#pragma once

#include <vector>

#include "userspace/record/event_plan.h"
#include "userspace/record/options.h"
#include "userspace/runtimes/runtime.h"

namespace jvmbpf {

// A process gets each runtime whose file it maps. The arguments must outlive the result.
std::vector<RuntimeKind> runtime_table(const RecordOptions& options, const EventPlan& events,
                                       FrameTable& frames);

}  // namespace jvmbpf
