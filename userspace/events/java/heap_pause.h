#pragma once

#include <functional>

#include "userspace/runtimes/hotspot/agent/agent_link.h"

namespace jvmbpf {

struct HeapPause {
  Nanos length = 0;           // Of the whole safepoint. 0 if there was none.
  bool covered_work = false;  // Otherwise objects may have moved meanwhile.
};

// Has the agent stop the JVM for at most `longest`, and runs `work` while no object moves. That
// must return by the deadline that it is given.
HeapPause with_heap_paused(Pid pid, AgentLink& agent, Nanos longest,
                           const std::function<void(Nanos deadline)>& work);

}  // namespace jvmbpf
