#include "userspace/runtimes/hotspot/agent/agent_request.h"

#include "base/types.h"

namespace jvmbpf {

std::uint32_t AgentRequest::all_bits() const {
  constexpr std::uint32_t kBitsOfStacks[] = {
      0, channel::kAudits | channel::kNewCode,
      channel::kAnswers | channel::kCompiledCode | channel::kStubs};
  return wanted | channel::kSpans | kBitsOfStacks[raw(stacks)] |
         (tlab_limit_slot ? channel::kVariedTlabs : 0);
}

// docs/production.md has what was measured.
std::uint64_t AgentRequest::memory_needed(std::uint64_t threads) const {
  // The library, its thread, the JVM's attach thread, the ring, and the 6 MB that must stay free.
  std::uint64_t megabytes = 12;
  std::uint64_t kilobytes_per_thread = 2;  // JVMTI's state, and what callbacks touch of its stack.
  if ((wanted & channel::kLocks) != 0) {
    megabytes += 1;  // The watcher's thread and array.
    kilobytes_per_thread += 6;
  }
  if ((wanted & channel::kLiveObjects) != 0) megabytes += 4;
  if ((wanted & channel::kFrees) != 0) megabytes += 4;
  // Classes are rewritten, and the JIT compiles them again.
  if ((wanted & channel::kMethods) != 0) megabytes += 48;
  if (stacks == AgentStacks::kAudits) megabytes += 4;
  if (stacks == AgentStacks::kAll) megabytes += 32;
  return (megabytes << 20) + (threads * kilobytes_per_thread << 10);
}

void AgentRequest::write_to(channel::Control& control) const {
  control.asked_class_count = 0;
  control.allocation_interval = allocation_interval;
  control.heap_interval = heap_interval;
  control.shortest_lock_wait = shortest_lock_wait;
  control.exception_interval = exception_interval;
  control.tlab_limit_slot = tlab_limit_slot.value_or(0);
  control.timer_period = timer_period;
}

}  // namespace jvmbpf
