// The cases of workloads.Planted, whose time is nearly all in one inlined method.
#pragma once

#include <sstream>
#include <string>
#include <vector>

#include "tests/support/stacks.h"
#include "tests/support/workloads.h"

namespace jvmbpf::test {

constexpr double kLeastInHeavy = 80;  // Percent, as the next is.
constexpr double kMostInCheap = 10;

inline std::vector<std::string> planted_cases() {
  std::istringstream lines{output_of(java_main(default_jdk(), "workloads.Planted"))};
  std::vector<std::string> names;
  for (std::string name; lines >> name;) names.push_back(name);
  return names;
}

// Without one, nothing in the machine code leads to the heavy method.
inline bool has_check_or_load(const std::string& name) { return !name.starts_with("Arithmetic"); }

inline Command planted(const Jdk& jdk, const std::string& name, const Command& flags = {},
                       const std::string& directory = workloads_dir()) {
  return java_main(jdk, "workloads.Planted", flags, directory) + Command{name};
}

struct PlantedShares {
  explicit PlantedShares(const Stacks& stacks)
      : all(stacks.with("*Planted.serve*")),
        heavy(all.with("*.heavy*")),
        cheap(all.with("*.cheap*")) {}

  Stacks all, heavy, cheap;
};

}  // namespace jvmbpf::test
