#pragma once

#include <linux/perf_event.h>

#include <map>

#include "base/types.h"
#include "userspace/system/bpf_programs.h"
#include "userspace/system/perf_event.h"

namespace jvmbpf {

perf_event_attr cpu_clock(Nanos period);

// A perf event on each online CPU, whose overflows run one BPF program.
class CpuEvents {
 public:
  CpuEvents(const bpf_program* program, const perf_event_attr& attributes)
      : program_(program), attributes_(attributes) {}

  // Opens one on each CPU that has none, so calling it again follows CPUs that come online.
  Result<void> open();
  void close() { links_.clear(); }
  // For those that are opened from now on.
  void set_period(Nanos period) { attributes_.sample_period = static_cast<__u64>(period); }

 private:
  const bpf_program* program_;
  perf_event_attr attributes_;
  std::map<CpuLifetime, BpfLink> links_;
};

}  // namespace jvmbpf
