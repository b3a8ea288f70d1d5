#pragma once

#include <span>

#include "userspace/resolver/sampled_process.h"

namespace jvmbpf {

// They replace any of the same keys.
void add_labels(StagedSample& sample, Labels labels);

constexpr std::string_view kHoldersNeedPause =
    "under ZGC and Shenandoah, holders are unknown unless the JVM may be stopped for the search: "
    "-e live,holders,pause=5s allows that";

struct PlacedSample {
  std::uint64_t place;  // As the agent's ProbeCall::duration.
  StagedSample* sample;
};

// Searches the JVM's heap, which takes seconds, and gives a note on how that went. `process` is
// null if it has ended. A collector that needs a pause gets one only with `longest_pause`.
std::string find_and_label_holders(Pid pid, const SampledProcess* process,
                                   std::span<const PlacedSample> placed,
                                   std::optional<Nanos> longest_pause);

}  // namespace jvmbpf
