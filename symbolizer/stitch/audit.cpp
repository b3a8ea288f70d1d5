#include "symbolizer/stitch/audit.h"

#include <algorithm>

namespace jvmbpf {
namespace {

std::vector<Frame> java_frames_from_root(const NamedStack& stack, const FrameTable& frames) {
  std::vector<Frame> java;
  for (auto id = stack.frames.rbegin(); id != stack.frames.rend(); ++id) {
    if (const Frame frame = frames[*id]; is_java_frame(frame.kind)) java.push_back(frame);
  }
  return java;
}

bool has_no_name(const Frame& frame) { return (frame.flags & kFrameUnnamed) != 0; }

// The JVM gives some of its own hidden methods no id, and so the answer no name.
bool is_same_method(const Frame& walked, const Frame& answered) {
  return has_no_name(answered) ||
         (walked.name == answered.name && walked.signature == answered.signature);
}

}  // namespace

std::optional<bool> stacks_agree(const NamedStack& walk, const NamedStack& answer,
                                 const FrameTable& frames) {
  if (!walk.cut.empty() || !answer.cut.empty()) return std::nullopt;
  const std::vector<Frame> walked = java_frames_from_root(walk, frames);
  const std::vector<Frame> answered = java_frames_from_root(answer, frames);
  const bool comparable = std::ranges::none_of(walked, [](const Frame& frame) {
    return has_no_name(frame) || frame.name.starts_with("jdk.internal.vm.Continuation.");
  });
  if (walked.empty() || !comparable) return std::nullopt;

  std::size_t below_top = walked.size() - 1;
  while (below_top > 0 && walked[below_top].kind == FrameKind::kInlined) --below_top;
  if (answered.size() < below_top) return false;
  // The answer may lack the top frame. If it has one there, that must be the same one: otherwise
  // the walk has skipped a caller.
  const std::size_t compared = std::min(answered.size(), below_top + 1);
  return std::equal(walked.begin(), walked.begin() + static_cast<std::ptrdiff_t>(compared),
                    answered.begin(), is_same_method);
}

}  // namespace jvmbpf
