#pragma once

#include <optional>
#include <string>

#include "userspace/events/event_options.h"
#include "userspace/target/target_options.h"

namespace jvmbpf {

struct RecordOptions : EventOptions {
  TargetOptions target;
  std::optional<Nanos> duration;
  bool needs_spans = false;         // Of the Java API, so every JVM gets the agent.
  bool watching = false;            // It runs unattended, for ever.
  std::string cut_stack_directory;  // Where to save replay cases; empty for nowhere.
  std::string command_line;         // For the recording's header.
};

}  // namespace jvmbpf
