#pragma once

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <cstdint>
#include <string>
#include <tuple>
#include <vector>

#include "userspace/query/frame_name.h"
#include "userspace/query/view.h"

namespace jvmbpf {

// Finds the node of a prefix tree at which a sample's stack ends: the `--by` frames,
// `[cut: REASON]`, then the frames from the root. The tree says which frames are alike, in methods
// that find or add a child. Its root is node 0.
template <typename Tree>
concept StackTree = requires(Tree tree, std::uint32_t parent, std::string label, FrameId frame) {
  { tree.group_child(parent, label) } -> std::same_as<std::uint32_t>;
  { tree.cut_child(parent, label) } -> std::same_as<std::uint32_t>;
  { tree.frame_child(parent, frame) } -> std::same_as<std::uint32_t>;
};

class StackPlacer {
 public:
  StackPlacer(const Profile& profile, std::vector<GroupKey> by)
      : profile_(profile), by_(std::move(by)), placed_(profile.stacks.size()) {}

  std::uint32_t place(const Sample& sample, StackTree auto& tree) {
    const std::uint32_t root = root_of(sample, sample.cut, tree);
    std::uint32_t node = root;
    for (StackId id = sample.stack; id != kEmptyStack; id = profile_.stacks[raw(id)].parent) {
      if (const Placed& placed = placed_[raw(id)]; placed.node != 0 && placed.root == root) {
        node = placed.node;
        break;
      }
      unplaced_.push_back(id);
    }
    for (; !unplaced_.empty(); unplaced_.pop_back()) {
      const auto id = raw(unplaced_.back());
      node = tree.frame_child(node, profile_.stacks[id].frame);
      placed_[id] = {root, node};
    }
    return node;
  }

  // The `--by` frames, the frames from the leaf, then the cut.
  std::uint32_t place_reversed(const Sample& sample, StackTree auto& tree) {
    const std::uint32_t root = root_of(sample, 0, tree);
    const auto [entry, added] = reversed_.try_emplace({root, sample.stack}, root);
    for (StackId id = sample.stack; added && id != kEmptyStack;) {
      entry->second = tree.frame_child(entry->second, profile_.stacks[raw(id)].frame);
      id = profile_.stacks[raw(id)].parent;
    }
    return under_cut(entry->second, sample.cut, tree);
  }

 private:
  // Most stacks are seen under one root only, so remembering the last is enough.
  struct Placed {
    std::uint32_t root = 0;
    std::uint32_t node = 0;
  };
  using Root = std::tuple<ThreadId, std::uint16_t, ThreadState, std::uint16_t, LabelsId>;

  std::uint32_t under_cut(std::uint32_t node, std::uint16_t cut, StackTree auto& tree) const {
    return cut == 0 ? node : tree.cut_child(node, cut_label(profile_.cut_reasons[cut]));
  }

  std::uint32_t root_of(const Sample& sample, std::uint16_t cut, StackTree auto& tree) {
    const auto [entry, added] =
        roots_.try_emplace(Root{sample.thread, sample.cpu, sample.state, cut,
                                is_by_label_ ? sample.labels : LabelsId{}},
                           0);
    std::uint32_t& node = entry->second;
    if (!added) return node;
    for (const GroupKey& key : by_) {
      const std::string value = key_value(profile_, sample, key);
      if (!value.empty()) node = tree.group_child(node, value);
    }
    node = under_cut(node, cut, tree);
    return node;
  }

  const Profile& profile_;
  std::vector<GroupKey> by_;
  bool is_by_label_ = std::ranges::any_of(by_, &GroupKey::is_label);
  std::vector<Placed> placed_;  // By StackId.
  std::vector<StackId> unplaced_;
  absl::flat_hash_map<Root, std::uint32_t> roots_;
  absl::flat_hash_map<std::pair<std::uint32_t, StackId>, std::uint32_t> reversed_;
};

}  // namespace jvmbpf
