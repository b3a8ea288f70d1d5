#pragma once

#include "userspace/events/event_request.h"
#include "userspace/resolver/sampled_process.h"
#include "userspace/runtimes/hotspot/jvm.h"
#include "userspace/tracker/process_table.h"

namespace jvmbpf {

// Null for a process that is no JVM.
inline Jvm* jvm_of(const SampledProcess& process) { return process.runtimes.find<Jvm>(); }
inline Jvm* jvm_of(const ProcessImage& image) { return jvm_of(*image.sampled); }

// In a row of record/event_table.cpp: adds what the event needs of the agent in such a JVM.
using AskAgent = void(const EventRequest& request, const JvmFacts& jvm, AgentRequest& agent);

}  // namespace jvmbpf
