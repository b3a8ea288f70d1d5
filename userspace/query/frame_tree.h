#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "userspace/profile/numbering.h"
#include "userspace/query/stack_placer.h"

namespace jvmbpf {

// Stacks in a prefix tree that, unlike a CallTree, keeps each frame's line, kind and origin apart.
// All its text is printable.
class FrameTree {
 public:
  // FrameKind's numbers go on with these.
  static constexpr std::uint8_t kGroup = kFrameKindCount;  // The root, and `--by` frames.
  static constexpr std::uint8_t kCut = kGroup + 1;

  struct Site {
    std::uint32_t function = 0;  // Index into functions().
    std::uint8_t kind = kGroup;
    std::uint32_t line = 0;
    std::uint32_t file = 0;  // Index into places(), as `module` is. 0 for none.
    std::uint32_t module = 0;
    bool may_hide_inlined = false;
  };
  using Function = std::pair<std::string, bool>;  // A name, and whether it is a group's.

  FrameTree();  // Has the root, node 0, at a site named "all".

  std::uint32_t add_site(std::string_view name, std::uint8_t kind, const Frame& origin = {});
  // Finds or adds a node. Its number is higher than its parent's.
  std::uint32_t child(std::uint32_t parent, std::uint32_t site) { return nodes_({parent, site}); }

  [[nodiscard]] std::uint32_t size() const { return nodes_.size(); }
  [[nodiscard]] std::uint32_t parent(std::uint32_t node) const { return nodes_[node].first; }
  [[nodiscard]] std::uint32_t site_of(std::uint32_t node) const { return nodes_[node].second; }
  [[nodiscard]] const std::vector<Site>& sites() const { return sites_; }
  [[nodiscard]] const std::vector<Function>& functions() const { return functions_.values(); }
  [[nodiscard]] const std::vector<std::string>& places() const { return places_.values(); }

  struct Preorder {
    std::vector<std::uint32_t> position;  // By node.
    std::vector<std::uint32_t> nodes;     // By position. A subtree follows its root.
    std::vector<std::uint32_t> returns;   // By position: how many subtrees end just before it.
  };
  [[nodiscard]] Preorder preorder() const;

 private:
  Numbering<Function> functions_;
  Numbering<std::string> places_;
  std::vector<Site> sites_;
  Numbering<std::pair<std::uint32_t, std::uint32_t>> nodes_;
};

// Puts samples into a FrameTree: the `--by` frames, `[cut: REASON]`, then the stack from its root.
class SamplePlacer {
 public:
  SamplePlacer(const Profile& profile, View view, FrameTree& tree);

  // The node at which the sample's stack ends.
  std::uint32_t place(const Sample& sample) { return placer_.place(sample, *this); }

  // For the StackPlacer.
  std::uint32_t group_child(std::uint32_t parent, const std::string& label);
  std::uint32_t cut_child(std::uint32_t parent, const std::string& label);
  std::uint32_t frame_child(std::uint32_t parent, FrameId id);

 private:
  std::uint32_t label_site(const std::string& name, std::uint8_t kind);

  const Profile& profile_;
  View view_;
  FrameTree& tree_;
  StackPlacer placer_;
  std::vector<std::uint32_t> frame_sites_;  // By FrameId; 0 until it has one.
  absl::flat_hash_map<std::pair<std::string, std::uint8_t>, std::uint32_t> label_sites_;
};

}  // namespace jvmbpf
