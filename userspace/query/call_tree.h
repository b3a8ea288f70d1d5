#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/frame.h"
#include "userspace/query/selection.h"

namespace jvmbpf {

// The selected stacks, merged by display name: the `--by` roots, `[cut: REASON]`, then the frames.
// With `--reverse` the roots stay first, the frames run from the leaf, and the cut comes last.
struct CallTree {
  struct Name {
    std::string text;
    // kLabel for roots and cuts. Where one name has several kinds, that with the largest total.
    FrameKind kind = FrameKind::kLabel;
    bool is_frame = false;            // Not a root or a cut.
    std::uint64_t maybe_inlined = 0;  // The part of its self that may be in code inlined there.
  };
  struct Node {
    std::uint32_t parent = 0;  // Always a lower index.
    std::uint32_t name = 0;    // Index into `names`.
    std::uint64_t self = 0;
    std::uint64_t total = 0;
  };

  std::vector<Name> names;  // No text is there twice, but for the root's.
  std::vector<Node> nodes;  // nodes[0] is the root, named "all".
  // For each of Selection::samples, the node at which its stack ends.
  std::vector<std::uint32_t> sample_nodes;
};

// Callers first unless `reverse`, whatever the view says: totals by function need that order.
CallTree build_call_tree(const Selection& selection, bool reverse = false);

// Each node's children, in the order of their indexes.
class Children {
 public:
  explicit Children(const CallTree& tree);
  [[nodiscard]] std::span<const std::uint32_t> of(std::uint32_t node) const {
    return std::span{nodes_}.subspan(starts_[node], starts_[node + 1] - starts_[node]);
  }

 private:
  std::vector<std::uint32_t> starts_;
  std::vector<std::uint32_t> nodes_;
};

struct FunctionTotal {
  std::uint32_t name = 0;  // Index into CallTree::names.
  std::uint64_t self = 0;
  std::uint64_t total = 0;  // A recursive function counts once per stack.
};

// The frames of a tree that is not reversed, by falling self and then total.
std::vector<FunctionTotal> function_totals(const CallTree& tree);

}  // namespace jvmbpf
