#include "userspace/system/perf_event.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>
#include <linux/capability.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>

#include "base/file.h"
#include "userspace/system/kernel_support.h"

namespace jvmbpf {

std::vector<int> parse_cpu_list(std::string_view list) {
  std::vector<int> cpus;
  for (const auto range : absl::StrSplit(std::string{list}, ',')) {
    const std::pair<std::string, std::string> ends = absl::StrSplit(range, '-');
    int first = 0, last = 0;
    if (!absl::SimpleAtoi(ends.first, &first)) continue;
    if (!absl::SimpleAtoi(ends.second, &last)) last = first;
    for (int cpu = first; cpu <= last; ++cpu) cpus.push_back(cpu);
  }
  return cpus;
}

Result<std::vector<int>> online_cpus() {
  TRY_VALUE(list, read_file("/sys/devices/system/cpu/online"));
  return parse_cpu_list(list);
}

Result<std::vector<CpuLifetime>> cpu_lifetimes() {
  TRY_VALUE(cpus, online_cpus());
  std::vector<CpuLifetime> lifetimes;
  for (const int cpu : cpus) {
    // The kernel makes this folder anew, with a new inode, each time the CPU comes online.
    const std::string folder = fmt::format("/sys/devices/system/cpu/cpu{}/topology", cpu);
    struct stat status {};
    lifetimes.push_back({cpu, ::stat(folder.c_str(), &status) == 0 ? status.st_ino : 0});
  }
  return lifetimes;
}

perf_event_attr for_pmu_of(int cpu, perf_event_attr attributes, const std::string& devices) {
  if (attributes.type != PERF_TYPE_RAW) return attributes;
  for (const char* pmu : {"cpu_core", "cpu_atom", "cpu_lowpower"}) {
    const auto cpus = read_file(fmt::format("{}/{}/cpus", devices, pmu));
    const auto type = read_file(fmt::format("{}/{}/type", devices, pmu));
    if (cpus && type && std::ranges::count(parse_cpu_list(*cpus), cpu) != 0 &&
        absl::SimpleAtoi(*type, &attributes.type)) {
      break;
    }
  }
  return attributes;
}

// The limit is enforced in each of up to 1000 kernel ticks a second, and a tick's last sample stops
// the clock. So there must be room for one more in each.
std::uint32_t highest_sample_rate(std::uint32_t kernels_limit) {
  constexpr std::uint32_t kMostKernelTicks = 1000;
  if (kernels_limit > 2 * kMostKernelTicks) return kernels_limit - kMostKernelTicks;
  // A limit of one sample a tick restarts the clock at a tick. Half of it would then fire at a tick
  // too, and see only what that has just woken.
  return std::max(kernels_limit * 2 / 5, 1U);
}

std::uint32_t highest_sample_rate() {
  const auto text = read_file("/proc/sys/kernel/perf_event_max_sample_rate");
  std::uint32_t limit = 0;
  return highest_sample_rate(text && absl::SimpleAtoi(*text, &limit) ? limit : 100'000);
}

Result<Fd> open_cpu_event(perf_event_attr attributes, int cpu) {
  attributes = for_pmu_of(cpu, attributes);
  attributes.size = sizeof(attributes);
  Fd event{static_cast<int>(
      ::syscall(SYS_perf_event_open, &attributes, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC))};
  if (event) return event;
  const Error error = Error::from_errno("cannot open a perf event on CPU", std::to_string(cpu));
  if (!error.is_denied()) return error;
  // Levels over 2 come from a patch in Debian's and Ubuntu's kernels, which ignores CAP_PERFMON.
  const auto paranoia = read_file("/proc/sys/kernel/perf_event_paranoid");
  int level = 0;
  if (paranoia && absl::SimpleAtoi(*paranoia, &level) && level > 2 &&
      !has_capability(CAP_SYS_ADMIN)) {
    return error.with_hint(fmt::format(
        "with kernel.perf_event_paranoid={}, that takes CAP_SYS_ADMIN; grant it, or set 2", level));
  }
  return error.with_hint("it takes CAP_PERFMON, and in a container perf_event_open in seccomp");
}

}  // namespace jvmbpf
