#pragma once

#include <absl/container/flat_hash_map.h>

#include "userspace/profile/profile.h"

namespace jvmbpf {

// Adds stacks to a profile, which it borrows.
class StackAdder {
 public:
  explicit StackAdder(Profile& profile) : profile_(profile) {}

  StackId labelled(StackId parent, std::string_view label) {
    return child(parent, profile_.frames.intern({.name = label, .kind = FrameKind::kLabel}));
  }

  StackId joined(StackId first, StackId second) {
    const auto [entry, added] = joined_.try_emplace({first, second}, first);
    if (!added) return entry->second;
    const std::vector<FrameId> frames = profile_.frames_of(second);
    frames_copied_ += frames.size();
    for (auto frame = frames.rbegin(); frame != frames.rend(); ++frame)
      entry->second = child(entry->second, *frame);
    return entry->second;
  }

  [[nodiscard]] std::size_t frames_copied() const { return frames_copied_; }

  StackId child(StackId parent, FrameId frame) {
    const auto [entry, added] =
        children_.try_emplace({parent, frame}, static_cast<StackId>(profile_.stacks.size()));
    if (added) profile_.stacks.push_back({parent, frame});
    return entry->second;
  }

 private:
  Profile& profile_;
  absl::flat_hash_map<std::pair<StackId, FrameId>, StackId> children_;
  absl::flat_hash_map<std::pair<StackId, StackId>, StackId> joined_;
  std::size_t frames_copied_ = 0;
};

}  // namespace jvmbpf
