#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "userspace/query/selection.h"

namespace jvmbpf {

// Samples with a Java frame, by what is known of the top one.
struct TopJavaFrames {
  std::uint64_t recorded = 0;  // By the JVM.
  std::uint64_t inferred = 0;  // From the checks in its code.
  std::uint64_t unknown = 0;

  [[nodiscard]] std::uint64_t total() const { return recorded + inferred + unknown; }
};

// How good some samples' stacks are.
struct Quality {
  std::uint64_t samples = 0;
  std::uint64_t complete = 0;
  std::uint64_t named = 0;      // With no unnamed frame.
  std::uint64_t imprecise = 0;  // In code whose inlining is known at safepoints only.
  TopJavaFrames top_java;
  Counts cut;
};

// The parts add up to the total. GC and compiler include their time in the kernel.
struct CpuSplit {
  std::uint64_t application = 0;
  std::uint64_t gc = 0;
  std::uint64_t compiler = 0;
  std::uint64_t kernel = 0;
};

struct ProcessStatistics {
  ProcessId process{};
  std::uint64_t total = 0;  // In the selection's unit, as `split` is.
  CpuSplit split;
  Quality quality;
  Nanos throttled = 0;  // Of its cgroup.
};

struct Statistics {
  Quality quality;
  std::vector<ProcessStatistics> processes;  // Those with samples, the busiest first.
  // CPU time within the selection's time range.
  Nanos idle = 0;
  Nanos stolen = 0;
  Nanos outside = 0;
  Nanos throttled = 0;  // Summed over cgroups.
};

Statistics compute_statistics(const Selection& selection);

}  // namespace jvmbpf
