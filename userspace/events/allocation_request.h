#pragma once

#include <algorithm>
#include <span>

#include "base/usage_error.h"
#include "jvm-agent/channel.h"
#include "userspace/events/event_source.h"

namespace jvmbpf {

// What `-e malloc` and `-e leaks` ask for together. They share their samples. So do
// `-e alloc` and `-e live`, for the Java heap.
struct AllocationRequest {
  static constexpr std::uint64_t kDefaultInterval = 512 << 10;

  std::optional<EventId> allocated;
  std::optional<EventId> leaks;
  std::uint32_t interval = 0;  // The smaller `every`; 0 if neither event is asked for.

  // `interval` is that of the other event, or 0.
  static std::uint32_t interval_with(const EventRequest& event, std::uint32_t interval) {
    const std::uint32_t most = interval != 0 ? interval : channel::kMaxAllocationInterval;
    return static_cast<std::uint32_t>(
        std::clamp<std::uint64_t>(event.every.value_or(kDefaultInterval), 1, most));
  }

  static AllocationRequest of_heap(std::span<const EventRequest> events) {
    return of(events, "alloc", "live");
  }
  static AllocationRequest of(std::span<const EventRequest> events, std::string_view all = "malloc",
                              std::string_view kept = "leaks") {
    AllocationRequest request;
    for (std::size_t i = 0; i < events.size(); ++i) {
      if (events[i].name != all && events[i].name != kept) continue;
      (events[i].name == kept ? request.leaks : request.allocated) = static_cast<EventId>(i);
      request.interval = interval_with(events[i], request.interval);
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
  explicit AllocationEvent(Event event) : event_(std::move(event)) {}
  [[nodiscard]] Event describe() const override { return event_; }

 private:
  Event event_;
};

}  // namespace jvmbpf
