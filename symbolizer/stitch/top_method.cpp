#include "symbolizer/stitch/top_method.h"

#include <algorithm>

namespace jvmbpf {
namespace {

// Whether it could be done: the answer has the walk's top physical frame.
bool take_top_of_walk(std::vector<FrameId>& answer, std::span<const FrameId> walked,
                      bool walk_is_whole, const FrameTable& frames) {
  const auto is_physical = [&](FrameId id) { return frames[id].kind != FrameKind::kInlined; };
  const auto outer = std::ranges::find_if(walked, is_physical);
  if (outer == walked.end()) return false;
  const auto is_outer = [&](FrameId id) {
    return frames[id].name == frames[*outer].name &&
           frames[id].signature == frames[*outer].signature;
  };

  // A method can be inlined into itself, so counting from the root is the surer way.
  auto same = answer.end();
  if (!walk_is_whole) {
    same =
        std::ranges::find_if(answer, [&](FrameId id) { return is_outer(id) && is_physical(id); });
  } else if (const auto from_root = walked.end() - outer; from_root <= std::ssize(answer)) {
    same -= from_root;
  }
  if (same == answer.end() || !is_outer(*same)) return false;
  answer.insert(answer.erase(answer.begin(), same + 1), walked.begin(), outer + 1);
  return true;
}

}  // namespace

void mend_top_method(NamedStack& answer, std::span<const FrameId> walked, bool walk_is_whole,
                     FrameTable& frames) {
  std::vector<FrameId>& stack = answer.frames;
  if (stack.empty()) return;
  if (!walked.empty()) {
    const Frame top = frames[walked.front()];
    // Neither the interpreter nor a method's prologue has anything inlined.
    const bool is_exact = top.kind == FrameKind::kInterpreted || (top.line == 0 && top.flags == 0);
    if (is_exact || take_top_of_walk(stack, walked, walk_is_whole, frames)) return;
  }
  if (answer.top == NamedStack::Top::kExact) return;
  const auto is_physical = [&](FrameId id) { return frames[id].kind != FrameKind::kInlined; };
  stack.erase(stack.begin(), std::find_if(stack.begin(), stack.end() - 1, is_physical));
  Frame top = frames[stack.front()];
  top.flags |=
      answer.top == NamedStack::Top::kInlinedAreMarked ? kFrameMayHideInlined : kFrameImprecise;
  top.line = 0;
  stack.front() = frames.intern(top);
}

}  // namespace jvmbpf
