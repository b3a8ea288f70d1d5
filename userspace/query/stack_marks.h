#pragma once

#include <cstdint>
#include <vector>

#include "userspace/profile/profile.h"

namespace jvmbpf {

// By StackId: the bits that `marks_of` gives to any frame of the stack. It sees each frame once.
template <typename MarksOf>
std::vector<std::uint8_t> mark_stacks(const Profile& profile, const MarksOf& marks_of) {
  std::vector<std::uint8_t> by_frame(profile.frames.size());
  for (std::uint32_t id = 0; id < by_frame.size(); ++id) {
    by_frame[id] = static_cast<std::uint8_t>(marks_of(profile.frames[FrameId{id}]));
  }
  std::vector<std::uint8_t> by_stack(profile.stacks.size());
  for (std::size_t id = 1; id < by_stack.size(); ++id) {
    const StackNode& node = profile.stacks[id];
    by_stack[id] = by_stack[raw(node.parent)] | by_frame[raw(node.frame)];
  }
  return by_stack;
}

}  // namespace jvmbpf
