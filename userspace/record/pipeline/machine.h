#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "userspace/record/pipeline/sampled_process.h"

namespace jvmbpf {

RecordingInfo describe_machine();

// The CPU time that no stack accounts for: idle, stolen, and withheld by a cgroup's limit.
class TimeGauges {
 public:
  TimeGauges();
  // Each gives what has passed since its previous reading.
  void read_machine(Nanos time, Batch& batch);
  void read_throttling(SampledProcess& process, Nanos time, Batch& batch);
  // Once per round of readings.
  void forget_unused(Nanos time);

 private:
  struct Throttling {
    std::optional<Nanos> total;
    Nanos read_at = 0;
  };
  CgroupMounts mounts_ = CgroupMounts::read();
  Nanos idle_ = 0;
  Nanos stolen_ = 0;
  std::map<std::string, Throttling> throttling_;  // By directory.
};

}  // namespace jvmbpf
