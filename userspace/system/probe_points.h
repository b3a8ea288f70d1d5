#pragma once

// Perf events on places in code, for attach_program(program, event, cookie). The program of a
// uprobe or kprobe is a SEC("kprobe"). None needs tracefs, and the kernel removes each with its
// descriptor, however we end. Closing one waits for the kernel, some tens of milliseconds.

#include <string>

#include "base/fd.h"
#include "base/result.h"
#include "base/types.h"

namespace jvmbpf {

struct UprobePoint {
  FileOffset instruction{};
  FileOffset semaphore{};  // A USDT probe's counter, which the kernel raises; 0 for none.
};

// In every thread of one process and in no other process. It also takes effect if the process maps
// `file` only later, or after an exec. `file` must be the very inode that it maps.
Result<Fd> open_uprobe(const Fd& file, const UprobePoint& point, Pid process);

// On every CPU.
Result<Fd> open_kprobe(const std::string& function);
bool kernel_has_kprobes();

}  // namespace jvmbpf
