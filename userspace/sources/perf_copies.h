#pragma once

#include <cstddef>
#include <deque>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "base/types.h"
#include "userspace/system/perf_event.h"
#include "userspace/system/perf_ring.h"

namespace jvmbpf {

// A whole record of perf's must stay below 64 KB.
constexpr std::size_t kPerfCopyBytes = 60 << 10;

// Where BPF can't walk stacks, it has perf copy them into a buffer of each CPU's.
class PerfCopies {
 public:
  // `map` is where BPF finds the buffers. `wake` is an epoll set, and must outlive this.
  PerfCopies(int map, Nanos period, const Fd& wake) : map_(map), period_(period), wake_(wake) {}

  Result<void> follow_online_cpus();

  // A record of the ring, with its stack if it has one here. Valid until the next call.
  std::span<const std::byte> complete(std::span<const std::byte> record);
  // The copies whose records found the ring full would fill their buffers for good.
  void drop_before(Nanos time);

  [[nodiscard]] std::size_t memory_bytes() const;

 private:
  // Its record may come yet, if the later sample interrupted it.
  struct PassedCopy {
    int cpu;
    std::uint64_t time;
    std::string stack;
  };

  int map_;
  Nanos period_;
  const Fd& wake_;
  std::map<CpuLifetime, PerfRing> rings_;
  std::deque<PassedCopy> passed_;
  std::vector<std::byte> record_;
};

}  // namespace jvmbpf
