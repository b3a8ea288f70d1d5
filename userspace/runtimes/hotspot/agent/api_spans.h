#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "userspace/batch/batch.h"
#include "userspace/batch/thread_naming.h"
#include "userspace/runtimes/hotspot/agent/agent_link.h"

namespace jvmbpf {

// Brings the spans of one JVM's Java API into the recording.
class ApiSpanReader {
 public:
  // Adds what has come since the last call, and counts what was lost.
  void read(AgentLink& link, const FindThread& find_thread, Batch& batch);

 private:
  std::uint32_t lost_ = 0;
  std::uint32_t moved_ = 0;
};

// Adds the growth of one of the agent's counters to the batch's losses.
void count_new_losses(const char* cause, std::uint32_t total, std::uint32_t& counted, Batch& batch);

}  // namespace jvmbpf
