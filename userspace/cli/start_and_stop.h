#pragma once

// How a command that samples starts its COMMAND, and is told to stop.

#include <optional>

#include "base/fd.h"
#include "userspace/record/options.h"
#include "userspace/system/command.h"

namespace jvmbpf {

// Gives its exit status. `stop_fd` is that of watch_stop_signals().
int end_command(ChildCommand& command, int stop_fd);

// Holds back SIGINT, SIGTERM and SIGHUP, and becomes readable on one. Call it before there are
// threads.
Result<Fd> watch_stop_signals();

// The COMMAND, if there is one, ready to be released.
Result<std::optional<ChildCommand>> prepare_command(const RecordOptions& options);

}  // namespace jvmbpf
