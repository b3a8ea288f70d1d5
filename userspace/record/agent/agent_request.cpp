#include "userspace/record/agent/agent_request.h"

#include "userspace/record/events/memory/allocation_request.h"

namespace jvmbpf {

AgentRequest AgentRequest::of(std::span<const EventRequest> events, int java_release) {
  AgentRequest request;
  if (const auto native = AllocationRequest::of(events); native.interval != 0) {
    request.wanted |= channel::kAllocations | (native.leaks ? channel::kFrees : 0);
    request.allocation_interval = native.interval;
  }
  // JDK 8 has no heap sampler for an agent to use.
  if (const auto heap = AllocationRequest::of_heap(events);
      heap.interval != 0 && java_release != 8) {
    request.wanted |= channel::kHeapSamples | (heap.leaks ? channel::kLiveObjects : 0);
    request.heap_interval = heap.interval;
  }
  for (const EventRequest& event : events) {
    if (event.name.starts_with("java:")) request.wanted |= channel::kMethods;
    if (event.name == "lock") {
      request.wanted |= channel::kLocks;
      request.shortest_lock_wait = static_cast<std::uint64_t>(event.min.value_or(kMillisecond));
    }
    if (event.name == "exceptions") {
      request.wanted |= channel::kExceptions;
      request.exception_interval = event.every.value_or(1);
    }
  }
  return request;
}

void AgentRequest::write_to(channel::Control& control) const {
  control.allocation_interval = allocation_interval;
  control.heap_interval = heap_interval;
  control.shortest_lock_wait = shortest_lock_wait;
  control.exception_interval = exception_interval;
  control.timer_period = timer_period;
}

}  // namespace jvmbpf
