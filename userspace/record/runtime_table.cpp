#include "userspace/record/runtime_table.h"

#include "userspace/runtimes/hotspot/jvm.h"
#include "userspace/runtimes/python/python.h"

namespace jvmbpf {

std::vector<RuntimeKind> runtime_table(const RecordOptions& options, const EventPlan& events,
                                       FrameTable& frames) {
  return {
      hotspot_runtime(
          {.mode = options.java,
           .watching = options.watching,
           .needs_spans = options.needs_spans,
           .request_for = [&](const JvmFacts& jvm) { return events.agent_request(jvm); }},
          frames),
      python_runtime(frames),
  };
}

}  // namespace jvmbpf
