#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "base/fd.h"
#include "userspace/system/perf_event.h"
#include "userspace/system/perf_ring.h"
#include "userspace/system/procfs.h"

namespace jvmbpf {

// What happened to a process, or to the kernel's own code, between samples.
struct SidebandEvent {
  struct Forked {
    Pid parent;
  };
  struct Renamed {
    std::string name;
    bool by_exec;
  };
  struct Exited {};  // The leader did; other threads may go on.
  struct KernelCode {
    VirtAddr start;
    std::uint32_t size;  // 0 when the code is removed.
    std::string name;
  };
  struct EventsLost {};

  Nanos time;
  Pid pid;
  std::variant<MappedRange, Forked, Renamed, Exited, KernelCode, EventsLost> what;
};

// perf's mmap, comm, fork and exit records, from all CPUs, for tasks in our PID namespace.
class Sideband {
 public:
  static Result<Sideband> open();
  // Returns the CPUs that have come online since the last call.
  Result<std::vector<int>> follow_online_cpus();

  // Everything that happened before the call and was not returned yet, in time order.
  std::vector<SidebandEvent> drain();
  // Readable when a CPU's buffer is a quarter full.
  [[nodiscard]] int wake_fd() const { return epoll_.get(); }

 private:
  void read_buffer(PerfRing& ring);

  Fd epoll_;
  std::map<CpuLifetime, PerfRing> buffers_;
  std::vector<SidebandEvent> pending_;
};

}  // namespace jvmbpf
