#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/types.h"
#include "bpf/abi.h"
#include "userspace/record/events/event_request.h"
#include "userspace/record/jvm/policy.h"

namespace jvmbpf {

struct MethodTimes;

// What the command line names. With several, the narrowest wins, and a command beside another
// target only sets how long to record.
struct TargetOptions {
  bool all = false;
  std::vector<std::string> processes;  // Ids or names.
  std::string cgroup;
  std::string container;
  std::vector<std::string> command;
};

struct RecordOptions {
  TargetOptions target;
  std::vector<EventRequest> events{{"cpu"}};
  std::optional<Nanos> duration;
  Nanos delay = 0;
  std::uint32_t frequency = 99;
  bool frequency_given = false;
  std::string begin_function, end_function;  // Both or neither.
  std::uint32_t max_depth = DEFAULT_MAX_FRAMES;
  JavaMode java = JavaMode::kAuto;
  bool allow_deopt = false;
  // Gets all that `java:` probes have counted, about once a second and at the end.
  std::function<void(const std::vector<MethodTimes>&)> on_method_times;
  bool needs_spans = false;         // Of the Java API, so every JVM gets the agent.
  bool watching = false;            // It runs unattended, for ever.
  std::string cut_stack_directory;  // Where to save replay cases; empty for nowhere.
  std::string command_line;         // For the recording's header.

  [[nodiscard]] Nanos period() const { return kSecond / frequency; }
};

}  // namespace jvmbpf
