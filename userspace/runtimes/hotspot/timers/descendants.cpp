#include "userspace/runtimes/hotspot/timers/descendants.h"

#include <algorithm>

#include "base/file.h"
#include "symbolizer/hotspot/running_jvm.h"
#include "userspace/system/procfs.h"

namespace jvmbpf {

bool has_jvm(Pid pid) {
  const auto maps = read_file(proc_path(pid, "maps"));
  return maps && JvmMappings::find(*maps);
}

DescendantJvms::Kind DescendantJvms::kind_of_new(Pid pid) const {
  const auto status = read_file(proc_path(pid, "status"));
  if (!status) return Kind::kStranger;
  const auto parent_pid = static_cast<Pid>(number_after(*status, "PPid:").value_or(0));
  if (parent_pid == Pid{}) return Kind::kStranger;
  const auto parent = known_.find(parent_pid);
  const Kind parents = parent != known_.end() ? parent->second : kind_of_new(parent_pid);
  return parents == Kind::kStranger ? Kind::kStranger : Kind::kDescendant;
}

std::vector<Pid> DescendantJvms::take_new() {
  std::vector<Pid> pids = all_pids();
  std::ranges::sort(pids);
  std::erase_if(known_,
                [&](const auto& entry) { return !std::ranges::binary_search(pids, entry.first); });
  std::vector<Pid> jvms;
  for (const Pid pid : pids) {
    // A JVM's child looks like a JVM until its exec, so a new process is given one more round.
    if (const auto known = known_.find(pid); known == known_.end()) {
      known_[pid] = kind_of_new(pid);
    } else if (known->second == Kind::kDescendant && has_jvm(pid)) {
      known->second = Kind::kJvm;
      jvms.push_back(pid);
    }
  }
  return jvms;
}

}  // namespace jvmbpf
