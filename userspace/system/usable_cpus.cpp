#include "userspace/system/usable_cpus.h"

#include <sched.h>

#include <algorithm>
#include <cinttypes>
#include <cstdio>

#include "base/file.h"
#include "userspace/system/cgroups.h"

namespace jvmbpf {

std::optional<std::uint64_t> usable_cpus(Pid pid) {
  cpu_set_t allowed;
  if (::sched_getaffinity(static_cast<pid_t>(raw(pid)), sizeof(allowed), &allowed) != 0) return {};
  std::int64_t cpus = CPU_COUNT(&allowed);
  static const CgroupMounts mounts = CgroupMounts::read();
  const auto own = mounts.controller_directory("cpu", read_memberships(pid));
  for (const std::string& directory : directory_and_ancestors(own.value_or(""))) {
    std::string text;  // With no quota, v2 has "max" and v1 has -1.
    for (const char* file : {"/cpu.max", "/cpu.cfs_quota_us", "/cpu.cfs_period_us"}) {
      if (const auto part = read_file(directory + file)) text += *part;
    }
    std::int64_t quota = 0, period = 0;
    if (std::sscanf(text.c_str(), "%" SCNd64 " %" SCNd64, &quota, &period) == 2 && quota > 0 &&
        period > 0)
      cpus = std::min(cpus, (quota - 1) / period + 1);
  }
  return cpus;
}

}  // namespace jvmbpf
