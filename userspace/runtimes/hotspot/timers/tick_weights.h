#pragma once

#include <functional>
#include <span>
#include <vector>

#include "base/types.h"
#include "jvm-agent/timer_records.h"

namespace jvmbpf {

// Shares a JVM's CPU time among its Ticks.
//
// A timer tells of its thread's time only up to the last tick of the kernel's that found the thread
// running. With thousands of threads that run in bursts, most time lies after that, or is that of
// threads never found. On average, a thread's unseen time is one kernel tick times its chance of
// being found at all. So each thread's first Tick also stands for about a kernel tick of the unseen
// time, and the process's clock says exactly how much.
class TickWeights {
 public:
  TickWeights(Nanos period, Nanos kernel_tick) : period_(period), kernel_tick_(kernel_tick) {}

  // A weight for each, in whole periods, so some are 0. `used` is the process's CPU time since
  // sampling began.
  std::vector<Nanos> weigh(std::span<const channel::Tick> ticks, Nanos used,
                           const std::function<bool(std::uint32_t tid)>& has_ended);
  // The CPU time that no weight stands for.
  [[nodiscard]] Nanos unseen() const { return used_ - given_; }

 private:
  const Nanos period_, kernel_tick_;
  Nanos used_ = 0;
  Nanos given_ = 0;
  Nanos allowance_ = 0;  // How much more of the unseen time first Ticks may take.
  Nanos remainder_ = 0;  // Given to first Ticks, but less than a period.
};

}  // namespace jvmbpf
