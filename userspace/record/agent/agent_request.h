#pragma once

#include <cstdint>
#include <span>

#include "jvm-agent/channel.h"
#include "userspace/record/events/event_request.h"

namespace jvmbpf {

// What a recording's events ask of one JVM's agent, beyond names, code and answers.
struct AgentRequest {
  std::uint32_t wanted = 0;  // Bits of Control::wanted. With any, the agent is loaded on every JDK.
  std::uint32_t allocation_interval = 0;
  std::uint32_t heap_interval = 0;
  std::uint64_t shortest_lock_wait = 0;
  std::uint64_t exception_interval = 0;
  std::uint32_t timer_period = 0;

  static AgentRequest of(std::span<const EventRequest> events, int java_release);
  void write_to(channel::Control& control) const;
};

}  // namespace jvmbpf
