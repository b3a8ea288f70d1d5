#pragma once

#include <cstdint>
#include <vector>

#include "userspace/query/idle_loops.h"

namespace jvmbpf {

// Whether it is a Java method in which a pool's thread waits for its next task.
bool waits_for_work(const Frame& frame);

// --no-idle: knows where threads sleep until there is work, by name and by behaviour. It goes by
// the stacks as they were recorded, and borrows the profile.
class IdleFilter {
 public:
  IdleFilter(const Profile& profile, std::span<const std::string> mine);
  [[nodiscard]] bool is_idle(const Sample& sample) const;

 private:
  [[nodiscard]] bool is_idle_by_name(const Sample& sample) const;

  const Profile& profile_;
  std::vector<std::uint8_t> by_stack_;
  absl::flat_hash_set<ProcessStack> loops_;
};

}  // namespace jvmbpf
