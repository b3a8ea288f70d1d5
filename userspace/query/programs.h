#pragma once

#include <string>
#include <vector>

#include "userspace/query/statistics.h"

namespace jvmbpf {

// One row of a list of processes: a process, or many small ones that are alike.
struct Program {
  std::string label;  // "shop.Main (4711)" or "cc1 (212 processes)".
  std::uint64_t total = 0;
  Quality quality;
  std::optional<JvmInfo> jvm;              // With the audits of them all.
  std::map<std::string, Nanos> throttled;  // By cgroup.
  std::vector<std::string> notes;          // Each once.
};

// The busiest first.
std::vector<Program> list_programs(const Profile& profile, const Statistics& statistics);

// "shop.Main (4711)", with its container if it has one.
std::string process_label(const Process& process);

}  // namespace jvmbpf
