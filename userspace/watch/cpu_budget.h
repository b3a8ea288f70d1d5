#pragma once

#include <cstdint>
#include <optional>

#include "userspace/sink/rotation.h"

namespace jvmbpf {

// Lowers the frequency while the recorder uses too much CPU, and raises it again afterwards.
class CpuBudget {
 public:
  // `share` is of all the machine's `cpus`. `frequency` is the one asked for, and the highest.
  CpuBudget(double share, unsigned cpus, std::uint32_t frequency)
      : share_(share), cpus_(cpus), wanted_(frequency), frequency_(frequency) {}

  // `cpu_time` is all that the recorder has used until `time`.
  std::optional<RateChange> review(Nanos time, Nanos cpu_time);
  [[nodiscard]] std::uint32_t frequency() const { return frequency_; }

 private:
  std::optional<RateChange> lower(double used);
  std::optional<RateChange> raise(double used);

  double share_;
  unsigned cpus_;
  std::uint32_t wanted_;
  std::uint32_t frequency_;
  std::optional<Nanos> window_start_;
  std::optional<Nanos> cpu_time_at_start_;  // Absent in the first window.
  int windows_over_ = 0;
  int windows_under_ = 0;
  bool said_lowest_ = false;
};

}  // namespace jvmbpf
