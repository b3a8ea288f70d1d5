#pragma once

#include <map>
#include <vector>

#include "base/types.h"

namespace jvmbpf {

// Watches, through /proc, for JVMs among a process and its descendants.
class DescendantJvms {
 public:
  explicit DescendantJvms(Pid root) : known_{{root, Kind::kDescendant}} {}

  // Those that have loaded a JVM since the last call.
  std::vector<Pid> take_new();

 private:
  enum class Kind { kStranger, kDescendant, kJvm };
  [[nodiscard]] Kind kind_of_new(Pid pid) const;

  std::map<Pid, Kind> known_;
};

// False too if its mappings can't be read.
bool has_jvm(Pid pid);

}  // namespace jvmbpf
