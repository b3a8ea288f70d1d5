#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "userspace/sources/source.h"
#include "userspace/system/end_watch.h"
#include "userspace/tracker/mapped_files.h"

namespace jvmbpf {

struct TimerOptions {
  std::vector<Pid> processes;
  std::optional<Pid> command;  // If its descendants are the target.
  Nanos period = 0;
  std::uint32_t max_depth = 0;
  // Waiting for a first JVM ends with the recording.
  std::optional<Nanos> duration;
  EndWatch& end_watch;
  int stop_fd = -1;
  std::function<void(std::string_view)> warn;
  Error no_bpf;  // Why it has come to this.
};

// Where BPF can't be had: the agents of the target's JVMs sample them with CPU timers. Without the
// kernel's events of processes, a tick is made into a sample here, by TickStacks.
std::unique_ptr<Source> make_timer_source(TimerOptions options, MappedFiles& files,
                                          FrameTable& frames);

}  // namespace jvmbpf
