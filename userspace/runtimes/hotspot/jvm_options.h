#pragma once

#include <functional>

#include "userspace/runtimes/hotspot/agent/agent_request.h"
#include "userspace/runtimes/hotspot/policy.h"

namespace jvmbpf {

// What a recording asks of every JVM.
struct JvmOptions {
  JavaMode mode = JavaMode::kAuto;
  bool watching = false;     // It runs unattended, for ever.
  bool needs_spans = false;  // Of the Java API, so every JVM gets the agent.
  // What the events need of the agent in such a JVM.
  std::function<AgentRequest(const JvmFacts&)> request_for;
};

}  // namespace jvmbpf
