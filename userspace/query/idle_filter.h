#pragma once

#include <cstdint>
#include <vector>

#include "userspace/profile/profile.h"

namespace jvmbpf {

// Whether it is a Java method in which a pool's thread waits for its next task.
bool waits_for_work(const Frame& frame);

// --no-idle: knows the stacks in which a pool's threads, and HotSpot's own, sleep until there is
// work.
class IdleFilter {
 public:
  explicit IdleFilter(const Profile& profile);
  [[nodiscard]] bool is_idle(const Sample& sample) const;

 private:
  std::vector<std::uint8_t> by_stack_;
};

}  // namespace jvmbpf
