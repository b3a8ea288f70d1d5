#pragma once

#include <functional>
#include <string>
#include <vector>

#include "bpf/unwind/abi.h"
#include "userspace/events/event_request.h"
#include "userspace/runtimes/hotspot/policy.h"

namespace jvmbpf {

struct MethodTimes;

// What is sampled, and how.
struct EventOptions {
  std::vector<EventRequest> events{{"cpu"}};
  Nanos delay = 0;
  std::uint32_t frequency = 99;
  bool frequency_given = false;
  std::string begin_function, end_function;  // Both or neither.
  JavaMode java = JavaMode::kAuto;
  bool allow_deopt = false;
  std::uint32_t max_depth = DEFAULT_MAX_FRAMES;
  // One sample for each group of equal ones, at the end, in place of some ten times a second.
  bool counts_virtual_threads = false;
  // Gets all that `java:` probes have counted, about once a second and at the end.
  std::function<void(const std::vector<MethodTimes>&)> on_method_times;

  [[nodiscard]] Nanos period() const { return kSecond / frequency; }
};

}  // namespace jvmbpf
