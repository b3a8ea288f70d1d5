#pragma once

#include <cstdint>

#include "userspace/record/hooks.h"
#include "userspace/record/options.h"
#include "userspace/system/command.h"

namespace jvmbpf {

class Source;

// Records until the duration is over, the target has ended or `stop_fd` says so. `command` is the
// prepared options.target.command, or null; it is released here, and the caller waits for it.
// Without a `source`, it takes the best that the machine allows.
Result<void> record(const RecordOptions& options, ChildCommand* command, const RecordHooks& hooks,
                    Source* source = nullptr);

}  // namespace jvmbpf
