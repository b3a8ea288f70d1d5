#pragma once

#include <string>
#include <vector>

namespace jvmbpf {

// What the command line names. With several, the narrowest wins, and a command beside another
// target only sets how long to record.
struct TargetOptions {
  bool all = false;
  std::vector<std::string> processes;  // Ids or names.
  std::string cgroup;
  std::string container;
  std::vector<std::string> command;
};

}  // namespace jvmbpf
