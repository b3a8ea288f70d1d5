#pragma once

#include <span>

#include "userspace/resolver/sampled_process.h"

namespace jvmbpf {

// They replace any of the same keys.
void add_labels(StagedSample& sample, Labels labels);

struct PlacedSample {
  std::uint64_t place;  // As the agent's ProbeCall::duration.
  StagedSample* sample;
};

// Searches the JVM's heap, which takes seconds, and gives a note on how that went. `process` is
// null if it has ended.
std::string find_and_label_holders(Pid pid, const SampledProcess* process,
                                   std::span<const PlacedSample> placed);

}  // namespace jvmbpf
