#include "userspace/record/kernel/perf_event.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <cerrno>

#include "base/file.h"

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

Result<Fd> open_cpu_event(perf_event_attr attributes, int cpu) {
  attributes.size = sizeof(attributes);
  Fd event{static_cast<int>(
      ::syscall(SYS_perf_event_open, &attributes, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC))};
  if (event) return event;
  const Error error = Error::from_errno("cannot open a perf event on CPU", std::to_string(cpu));
  if (!error.is_denied()) return error;
  return error.with_hint("run as root; in a container, also allow perf_event_open in seccomp");
}

}  // namespace jvmbpf
