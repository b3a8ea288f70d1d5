#include "userspace/query/reshape.h"

#include <array>
#include <optional>

#include "userspace/query/any_pattern.h"
#include "userspace/query/own_code.h"
#include "userspace/query/stack_adder.h"

namespace jvmbpf {
namespace {

struct FrameFate {
  bool is_focus = false;
  bool is_kept = false;
};

// By FrameId.
Result<std::vector<FrameFate>> fates_of_frames(const Profile& profile, const View& view) {
  AnyPattern focus, hide;
  for (const std::string& pattern : view.focus) TRY(focus.add("--focus", pattern));
  for (const std::string& pattern : view.hide) TRY(hide.add("--hide", pattern));
  const OwnCode own{profile, view.mine};
  std::vector<FrameFate> fates(profile.frames.size());
  for (std::uint32_t id = 0; id < fates.size(); ++id) {
    const Frame frame = profile.frames[FrameId{id}];
    const bool is_of_kind =
        view.only == KeptFrames::kAll || frame.kind == FrameKind::kLabel ||
        (view.only == KeptFrames::kJava ? is_java_frame(frame.kind) : own.contains(FrameId{id}));
    fates[id] = {focus.matches(frame.name), is_of_kind && !hide.matches(frame.name)};
  }
  return fates;
}

// Only a run that repeats at once is folded, so no function loses any of its self or total.
StackId without_last_repeat(StackId stack, const Profile& profile, StackAdder& builder) {
  constexpr std::size_t kLongestRun = 32;
  std::array<StackNode, 2 * kLongestRun> nodes;    // From the leaf.
  std::array<const char*, 2 * kLongestRun> names;  // Equal strings have one address.
  std::size_t depth = 0;
  for (StackId id = stack; id != kEmptyStack && depth < nodes.size(); id = nodes[depth++].parent) {
    nodes[depth] = profile.stacks[raw(id)];
    names[depth] = profile.frames[nodes[depth].frame].name.data();
    std::size_t run = (depth + 1) / 2;
    if (depth % 2 == 0 || !std::equal(names.begin(), names.begin() + run, names.begin() + run))
      continue;
    for (stack = nodes[depth].parent; run > 0;) stack = builder.child(stack, nodes[--run].frame);
    break;
  }
  return stack;
}

}  // namespace

Result<void> reshape_stacks(Profile& profile, const View& view) {
  if (!view.reshapes_stacks()) return {};
  TRY_VALUE(fates, fates_of_frames(profile, view));
  // By StackId: what is left of it. Nothing until the focus is reached.
  std::vector<std::optional<StackId>> left(profile.stacks.size());
  if (view.focus.empty()) left[0] = kEmptyStack;
  profile.reshaped.assign(left.size(), kEmptyStack);
  StackAdder builder{profile};
  const StackId hidden = builder.labelled(kEmptyStack, "[hidden]");
  for (std::size_t id = 1; id < left.size(); ++id) {
    const StackNode node = profile.stacks[id];
    const FrameFate fate = fates[raw(node.frame)];
    if (!left[raw(node.parent)] && !fate.is_focus) continue;
    StackId stack = left[raw(node.parent)].value_or(kEmptyStack);
    if (fate.is_kept) stack = builder.child(stack, node.frame);
    if (fate.is_kept && view.collapse_recursion)
      stack = without_last_repeat(stack, profile, builder);
    left[id] = stack;
    profile.reshaped[id] = stack == kEmptyStack ? hidden : stack;
  }
  return {};
}

}  // namespace jvmbpf
