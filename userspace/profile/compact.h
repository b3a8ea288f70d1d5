#pragma once

// Keeps a long time in little memory.

#include <cstddef>

#include "userspace/profile/profile.h"

namespace jvmbpf {

struct Compaction {
  std::size_t most_samples = 1'000'000;  // The limits on gauges and spans follow from it.
  bool keep_cpus = false;
  bool keep_traces = false;
};

// About the bytes that its samples, stacks, threads, gauges and spans take.
std::size_t memory_of(const Profile& profile);

// Gives equal stacks and labels one id. If there are then too many samples, gauges or spans, it
// sums those that are alike over ever longer times, and keeps the longest spans. No total changes.
void compact(Profile& profile, const Compaction& compaction);

}  // namespace jvmbpf
