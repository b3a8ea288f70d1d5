#include "userspace/events/methods/method_times.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/units.h"
#include "jvm-agent/method_table.h"

namespace jvmbpf {

std::uint64_t CallHistogram::count() const {
  std::uint64_t total = 0;
  for (const auto& [bucket, calls] : buckets) total += calls;
  return total;
}

Nanos CallHistogram::percentile(double share) const {
  const double rank = std::ceil(share * static_cast<double>(count()));
  std::uint64_t seen = 0;
  for (const auto& [bucket, calls] : buckets) {
    seen += calls;
    if (static_cast<double>(seen) < rank) continue;
    const std::uint64_t width = std::uint64_t{1} << method_table::bucket_shift(bucket);
    return static_cast<Nanos>(method_table::bucket_start(bucket) + width / 2);
  }
  return 0;
}

CallHistogram CallHistogram::since(const CallHistogram& earlier) const {
  CallHistogram later;
  for (const auto& [bucket, calls] : buckets) {
    const auto found = earlier.buckets.find(bucket);
    const std::uint64_t before = found == earlier.buckets.end() ? 0 : found->second;
    if (calls > before) later.buckets[bucket] = calls - before;
  }
  return later;
}

std::map<Nanos, std::uint64_t> CallHistogram::by_power_of_two() const {
  std::map<Nanos, std::uint64_t> rows;
  for (const auto& [bucket, calls] : buckets) {
    rows[static_cast<Nanos>(std::bit_floor(method_table::bucket_start(bucket) | 1))] += calls;
  }
  return rows;
}

bool MethodTimes::too_short() const {
  constexpr Nanos kLeastProbeCosts = 20;
  return calls.count() > 0 && calls.percentile(0.5) < kLeastProbeCosts * probe_cost;
}

std::vector<std::string> MethodTimes::warnings() const {
  std::vector<std::string> all;
  if (calls.count() == 0) return all;
  if (too_short()) {
    all.push_back(fmt::format(
        "too short to time: the probe costs {} and changes how the JIT treats the method, so "
        "trust only the count, and time a caller",
        format_duration(probe_cost)));
  }
  if (!compilations_seen) {
    all.emplace_back("this JVM does not say when it is compiled again, so early calls may be slow");
  } else if (!compiled) {
    all.emplace_back(
        "the JIT has not compiled it again since the probe went in, so its own code may be slower "
        "than usual");
  }
  return all;
}

}  // namespace jvmbpf
