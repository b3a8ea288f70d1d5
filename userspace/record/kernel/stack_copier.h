#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "userspace/record/kernel/perf_event.h"
#include "userspace/record/kernel/perf_ring.h"
#include "userspace/record/kernel/sampler.h"

namespace jvmbpf {

// The recorder's side of copy_filter.bpf.c. Its methods serve Sampler's of the same names.
class StackCopier {
 public:
  StackCopier(const BpfPrograms& filter, std::span<__u64> target_pids, Nanos period, const Fd& wake)
      : filter_(filter), target_pids_(target_pids), period_(period), wake_(wake) {}

  void set_event(EventId event) { event_ = event; }
  Result<void> follow_online_cpus();
  Result<void> add_target_process(Pid pid);
  [[nodiscard]] bool is_target_process(Pid pid) const;
  Result<void> publish(Pid pid, const process_entry& entry);
  bool consume(std::size_t byte_limit, const Sampler::RecordHandler& handle);
  [[nodiscard]] std::uint64_t ring_bytes() const;

 private:
  const BpfPrograms& filter_;
  std::span<__u64> target_pids_;
  Nanos period_;
  const Fd& wake_;
  EventId event_{};
  std::map<CpuLifetime, PerfRing> rings_;
  std::vector<std::byte> record_;
};

}  // namespace jvmbpf
