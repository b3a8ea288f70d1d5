#include "userspace/query/call_tree.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <tuple>

#include "userspace/query/frame_name.h"
#include "userspace/query/stack_placer.h"

namespace jvmbpf {
namespace {

class CallTreeBuilder {
 public:
  CallTreeBuilder(const Profile& profile, const View& view)
      : profile_(profile), view_(view), frame_names_(profile.frames.size()) {
    tree_.names.push_back({.text = "all"});
    tree_.nodes.emplace_back();
  }

  CallTree build(const Selection& selection, bool reverse) && {
    std::vector<std::uint64_t> by_stack(profile_.stacks.size());
    StackPlacer placer{profile_, view_.by};
    tree_.sample_nodes.reserve(selection.samples.size());
    for (const Sample* sample : selection.samples) {
      const std::uint32_t node =
          reverse ? placer.place_reversed(*sample, *this) : placer.place(*sample, *this);
      tree_.sample_nodes.push_back(node);
      tree_.nodes[node].self += selection.value(*sample);
      by_stack[raw(sample->stack)] += selection.value(*sample);
    }
    for (std::size_t index = tree_.nodes.size(); index-- > 0;) {
      CallTree::Node& node = tree_.nodes[index];
      node.total += node.self;
      if (index != 0) tree_.nodes[node.parent].total += node.total;
    }
    add_maybe_inlined(by_stack);
    choose_kinds(by_stack);
    return std::move(tree_);
  }

  std::uint32_t group_child(std::uint32_t parent, const std::string& label) {
    return child(parent, name_of(label));
  }
  std::uint32_t cut_child(std::uint32_t parent, const std::string& label) {
    return group_child(parent, label);
  }
  std::uint32_t frame_child(std::uint32_t parent, FrameId frame) {
    return child(parent, name_of(frame));
  }

 private:
  std::uint32_t name_of(std::string text) {
    const auto [entry, added] = names_.try_emplace(text, tree_.names.size());
    if (added) tree_.names.push_back({.text = std::move(text)});
    return entry->second;
  }

  std::uint32_t name_of(FrameId frame) {
    std::uint32_t& name = frame_names_[raw(frame)];
    if (name == 0) {
      name = name_of(display_name(profile_.frames[frame], view_));
      tree_.names[name].is_frame = true;
    }
    return name;
  }

  std::uint32_t child(std::uint32_t parent, std::uint32_t name) {
    const auto [entry, added] = children_.try_emplace({parent, name}, tree_.nodes.size());
    if (added) tree_.nodes.push_back({.parent = parent, .name = name});
    return entry->second;
  }

  void add_maybe_inlined(const std::vector<std::uint64_t>& by_stack) {
    for (std::size_t id = 1; id < by_stack.size(); ++id) {
      const FrameId leaf = profile_.stacks[id].frame;
      if (by_stack[id] == 0 || (profile_.frames[leaf].flags & kFrameMayHideInlined) == 0) continue;
      tree_.names[name_of(leaf)].maybe_inlined += by_stack[id];
    }
  }

  void choose_kinds(std::vector<std::uint64_t>& by_stack) {
    std::vector<std::uint64_t> by_frame(frame_names_.size());
    for (std::size_t id = by_stack.size(); id-- > 1;) {
      by_stack[raw(profile_.stacks[id].parent)] += by_stack[id];
      by_frame[raw(profile_.stacks[id].frame)] += by_stack[id];
    }
    std::vector<std::array<std::uint64_t, kFrameKindCount>> by_kind(tree_.names.size());
    for (std::uint32_t id = 0; id < by_frame.size(); ++id) {
      if (frame_names_[id] == 0) continue;
      by_kind[frame_names_[id]][raw(profile_.frames[FrameId{id}].kind) % kFrameKindCount] +=
          by_frame[id];
    }
    for (std::size_t name = 0; name < by_kind.size(); ++name) {
      if (!tree_.names[name].is_frame) continue;
      tree_.names[name].kind =
          static_cast<FrameKind>(std::ranges::max_element(by_kind[name]) - by_kind[name].begin());
    }
  }

  const Profile& profile_;
  const View& view_;
  CallTree tree_;
  std::vector<std::uint32_t> frame_names_;  // By FrameId; 0 until it has one.
  absl::flat_hash_map<std::string, std::uint32_t> names_;
  absl::flat_hash_map<std::pair<std::uint32_t, std::uint32_t>, std::uint32_t> children_;
};

}  // namespace

CallTree build_call_tree(const Selection& selection, bool reverse) {
  return CallTreeBuilder{selection.profile, selection.view}.build(selection, reverse);
}

Children::Children(const CallTree& tree)
    : starts_(tree.nodes.size() + 1), nodes_(tree.nodes.size() - 1) {
  for (std::size_t node = 1; node < tree.nodes.size(); ++node) ++starts_[tree.nodes[node].parent];
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  for (auto node = static_cast<std::uint32_t>(tree.nodes.size()); node-- > 1;) {
    nodes_[--starts_[tree.nodes[node].parent]] = node;
  }
}

std::vector<FunctionTotal> function_totals(const CallTree& tree) {
  std::vector<FunctionTotal> totals(tree.names.size());
  const Children children{tree};
  std::vector<std::uint32_t> times_on_path(tree.names.size());
  std::vector<std::pair<std::uint32_t, bool>> to_do{{0, true}};  // A node, and whether to enter it.
  while (!to_do.empty()) {
    const auto [index, entering] = to_do.back();
    to_do.pop_back();
    const CallTree::Node& node = tree.nodes[index];
    if (!entering) {
      --times_on_path[node.name];
      continue;
    }
    FunctionTotal& function = totals[node.name];
    function.name = node.name;
    function.self += node.self;
    if (times_on_path[node.name]++ == 0) function.total += node.total;
    to_do.emplace_back(index, false);
    for (const std::uint32_t child : children.of(index)) to_do.emplace_back(child, true);
  }
  std::erase_if(totals,
                [&](const FunctionTotal& function) { return !tree.names[function.name].is_frame; });
  std::ranges::sort(totals, [&](const FunctionTotal& a, const FunctionTotal& b) {
    return std::tie(b.self, b.total, tree.names[a.name].text) <
           std::tie(a.self, a.total, tree.names[b.name].text);
  });
  return totals;
}

}  // namespace jvmbpf
