#pragma once

#include <linux/perf_event.h>

#include <compare>
#include <cstdint>
#include <string_view>
#include <vector>

#include "base/fd.h"
#include "base/result.h"

namespace jvmbpf {

// The kernel's list form: "0-3,8".
std::vector<int> parse_cpu_list(std::string_view list);
Result<std::vector<int>> online_cpus();

// One stretch of a CPU being online. Its perf events end with it, as on a suspend, and say nothing.
struct CpuLifetime {
  int cpu;
  std::uint64_t id;
  auto operator<=>(const CpuLifetime&) const = default;
};
// Of the online CPUs, sorted.
Result<std::vector<CpuLifetime>> cpu_lifetimes();

// For every task that runs on `cpu`.
Result<Fd> open_cpu_event(perf_event_attr attributes, int cpu);

// Some Intel CPUs have a PMU for each kind of core, and a raw code goes only to the one it names.
perf_event_attr for_pmu_of(int cpu, perf_event_attr attributes,
                           const std::string& devices = "/sys/bus/event_source/devices");

// Above this the kernel may skip ticks. It lowers its limit by itself when they take too long.
std::uint32_t highest_sample_rate();
std::uint32_t highest_sample_rate(std::uint32_t kernels_limit);

}  // namespace jvmbpf
