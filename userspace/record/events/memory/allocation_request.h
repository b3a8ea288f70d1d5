#pragma once

#include <algorithm>
#include <span>

#include "base/usage_error.h"
#include "jvm-agent/channel.h"
#include "userspace/record/events/collector.h"

namespace jvmbpf {

// What `-e malloc` and `-e leaks` ask for together. They share their samples. So do
// `-e alloc` and `-e live`, for the Java heap.
struct AllocationRequest {
  static constexpr std::uint64_t kDefaultInterval = 512 << 10;

  std::optional<EventId> allocated;
  std::optional<EventId> leaks;
  std::uint32_t interval = 0;  // The smaller `every`; 0 if neither event is asked for.

  static AllocationRequest of_heap(std::span<const EventRequest> events) {
    return of(events, "alloc", "live");
  }
  static AllocationRequest of(std::span<const EventRequest> events, std::string_view all = "malloc",
                              std::string_view kept = "leaks") {
    AllocationRequest request;
    for (std::size_t i = 0; i < events.size(); ++i) {
      if (events[i].name != all && events[i].name != kept) continue;
      (events[i].name == kept ? request.leaks : request.allocated) = static_cast<EventId>(i);
      const std::uint32_t most =
          request.interval != 0 ? request.interval : channel::kMaxAllocationInterval;
      request.interval = static_cast<std::uint32_t>(
          std::clamp<std::uint64_t>(events[i].every.value_or(kDefaultInterval), 1, most));
    }
    return request;
  }

  // The event that makes the samples of both.
  [[nodiscard]] bool is_sampler(EventId id) const {
    return id == std::min(allocated.value_or(id), leaks.value_or(id));
  }
};

inline Result<void> check_allocation_options(const EventRequest& request) {
  if (request.min) {
    return usage_error("-e " + request.name + " takes no min=")
        .with_hint("set its rate with every=BYTES");
  }
  if (request.every > channel::kMaxAllocationInterval) {
    return usage_error("-e " + request.name + " takes at most every=1g");
  }
  return {};
}

// The one of the two that does not.
class AllocationEvent : public EventSource {
 public:
  explicit AllocationEvent(std::string name) : name_(std::move(name)) {}
  [[nodiscard]] Event describe() const override { return {name_, "bytes", 0}; }

 private:
  std::string name_;
};

}  // namespace jvmbpf
