#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/types.h"

// What a recorder may have left behind. Each list is empty once all is well.
namespace jvmbpf::stress {

// Others on the machine use BPF too, so only those that a recorder was seen to hold count.
class BpfObjects {
 public:
  void note_those_of(Pid recorder);
  [[nodiscard]] std::size_t seen() const { return ids_.size(); }
  [[nodiscard]] std::vector<std::string> left() const;

 private:
  std::set<std::pair<std::size_t, std::uint32_t>> ids_;  // Of each, its kind and its id.
};

// In the sandbox's temporary folders, besides what a JVM puts there itself.
std::vector<std::string> files_left();

// In the sandbox, besides this program and the JVM.
std::vector<std::string> processes_left(Pid jvm);

// Inside the JVM: an agent that is still on, its probe table, its timers, or a second agent.
std::vector<std::string> left_in_jvm(Pid jvm);

}  // namespace jvmbpf::stress
