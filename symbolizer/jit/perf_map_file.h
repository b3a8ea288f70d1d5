#pragma once

#include <sys/types.h>

#include "base/fd.h"
#include "base/result.h"
#include "base/types.h"

namespace jvmbpf {

// Opens /tmp/perf-PID.map if it is a plain file, with no other name, of `owner`, or of root and
// readable by all.
Result<Fd> open_perf_map_file(const Fd& process_root, Pid inner_pid, uid_t owner);

// The same for the process behind a handle on /proc/PID. A map that is older than the process was
// left by an earlier one with that pid, and counts as absent.
Result<Fd> open_perf_map_file(const Fd& proc_directory);

}  // namespace jvmbpf
