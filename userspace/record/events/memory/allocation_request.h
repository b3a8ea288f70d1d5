#pragma once

#include <algorithm>
#include <span>

#include "jvm-agent/channel.h"
#include "userspace/profile/model.h"
#include "userspace/record/events/event_request.h"

namespace jvmbpf {

// What `-e malloc` and `-e leaks` ask for together. They share their samples.
struct AllocationRequest {
  static constexpr std::uint64_t kDefaultInterval = 512 << 10;

  std::optional<EventId> allocated;
  std::optional<EventId> leaks;
  std::uint32_t interval = 0;  // The smaller `every`; 0 if neither event is asked for.

  static AllocationRequest of(std::span<const EventRequest> events) {
    AllocationRequest request;
    for (std::size_t i = 0; i < events.size(); ++i) {
      if (events[i].name != "malloc" && events[i].name != "leaks") continue;
      (events[i].name == "leaks" ? request.leaks : request.allocated) = static_cast<EventId>(i);
      const std::uint32_t most =
          request.interval != 0 ? request.interval : channel::kMaxAllocationInterval;
      request.interval = static_cast<std::uint32_t>(
          std::clamp<std::uint64_t>(events[i].every.value_or(kDefaultInterval), 1, most));
    }
    return request;
  }
};

}  // namespace jvmbpf
