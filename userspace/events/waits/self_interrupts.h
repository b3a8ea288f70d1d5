#pragma once

#include <map>

#include "base/mapped_memory.h"
#include "userspace/system/perf_event.h"

namespace jvmbpf {

// Lets a BPF program interrupt its own CPU, by writing to a perf event that wakes its reader for
// each record.
class SelfInterrupts {
 public:
  // Of a BPF_MAP_TYPE_PERF_EVENT_ARRAY.
  explicit SelfInterrupts(int map_fd) : map_fd_(map_fd) {}

  // For each CPU that has none, so calling it again follows CPUs that come online.
  Result<void> open();

 private:
  int map_fd_;
  std::map<CpuLifetime, MappedMemory> buffers_;  // Each keeps its event open.
};

}  // namespace jvmbpf
