#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "base/types.h"

namespace jvmbpf {

// How long calls took, in buckets that are at most 1/64 of their value wide.
struct CallHistogram {
  std::map<std::size_t, std::uint64_t> buckets;  // Only those with calls. See method_table.h.

  [[nodiscard]] std::uint64_t count() const;
  // The middle of the bucket that holds that share of the calls, from 0 to 1. 0 with no calls.
  [[nodiscard]] Nanos percentile(double share) const;
  [[nodiscard]] CallHistogram since(const CallHistogram& earlier) const;
  // Calls by the highest power of two that they reach.
  [[nodiscard]] std::map<Nanos, std::uint64_t> by_power_of_two() const;
};

// All that the probe in one method of one JVM has counted. Its texts are the JVM's.
struct MethodTimes {
  Pid pid{};
  std::size_t slot = 0;  // In that JVM's table.
  std::string name;
  std::string descriptor;
  std::uint32_t patterns = 0;  // A bit for each `java:` event that names it.
  bool probed = false;
  std::string problem;  // Why it will get no probe.

  CallHistogram calls;
  CallHistogram before_compiled;  // Those from before the JIT had compiled it with its probe.
  bool compiled = false;
  bool compilations_seen = true;  // If not, the two above say nothing.
  std::uint64_t time = 0;
  std::uint64_t thrown = 0;
  std::uint64_t unreported = 0;
  Nanos probe_cost = 0;  // 0 if it was not measured.

  [[nodiscard]] bool too_short() const;
  // What a reader of these figures must know, each as a clause.
  [[nodiscard]] std::vector<std::string> warnings() const;
};

}  // namespace jvmbpf
