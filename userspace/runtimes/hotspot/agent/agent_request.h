#pragma once

#include <cstdint>
#include <optional>

#include "jvm-agent/channel.h"

namespace jvmbpf {

// What the agent does for Java stacks. Method ids are never freed, so each makes as few as it can.
enum class AgentStacks : std::uint8_t { kNone, kAudits, kAll };

// What a recording asks of one JVM's agent.
struct AgentRequest {
  AgentStacks stacks = AgentStacks::kAll;
  // The events' bits of Control::wanted. With any, the agent is loaded on every JDK.
  std::uint32_t wanted = 0;
  std::uint32_t allocation_interval = 0;
  std::uint32_t heap_interval = 0;
  std::uint64_t shortest_lock_wait = 0;
  std::uint64_t exception_interval = 0;
  std::uint32_t timer_period = 0;
  bool wants_varied_tlabs = false;                 // If the next can be found.
  std::optional<std::uint32_t> tlab_limit_slot{};  // For an agent that is there anyway.

  [[nodiscard]] std::uint32_t all_bits() const;
  // What the JVM's cgroup must have left, with a margin.
  [[nodiscard]] std::uint64_t memory_needed(std::uint64_t threads) const;
  void write_to(channel::Control& control) const;
};

}  // namespace jvmbpf
