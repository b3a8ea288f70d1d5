#include "symbolizer/stitch/stitcher.h"

#include <algorithm>

namespace jvmbpf {
namespace {

constexpr std::size_t kMaxRememberedThreads = 1 << 16;
constexpr std::uint64_t kRootSightings = 3;

std::string_view reason_for_answer(channel::AnswerCode code) {
  using enum channel::AnswerCode;
  switch (code) {
    case kInGc:
    case kAtSafepoint:
      return "AGCT during GC or a safepoint";
    case kUnknownFrameOutsideJava:
    case kNotWalkableOutsideJava:
      return "AGCT in the JVM's runtime";
    case kUnknownFrame:
    case kNotWalkable:
    case kInCallStub:
      return "AGCT in a half-built frame";
    case kDeoptimising:
      return "AGCT while deoptimising";
    case kThreadExiting:
    case kNotJavaThread:
      return "AGCT outside a Java thread";
    case kBusy:
      return "agent busy";
    default:
      return "AGCT failed";
  }
}

}  // namespace

bool is_java_frame(FrameKind kind) {
  return kind == FrameKind::kInterpreted || kind == FrameKind::kC1 || kind == FrameKind::kC2 ||
         kind == FrameKind::kInlined;
}

Stitcher::ThreadRoots& Stitcher::roots_of(std::uint32_t inner_tid) {
  if (roots_.size() > kMaxRememberedThreads) roots_.clear();
  return roots_[inner_tid];
}

// AsyncGetCallTrace stops without a word at a frame that it distrusts. That shows as a root which
// is not the thread's usual one, and which is rare or has been seen with a caller.
bool Stitcher::reaches_root(const AgentAnswer& answer) {
  const std::uint64_t root = answer.frames.back().method;
  std::uint64_t& usual = roots_of(answer.header.tid).method;
  if (sightings_.size() > channel::kMaxMethodIds) sightings_.clear();
  Sightings& seen = sightings_[root];
  ++seen.as_root;
  const bool rare = seen.as_root < kRootSightings;
  const bool doubtful = usual == 0 ? rare && seen.with_caller : rare || seen.with_caller;
  if (root != usual && doubtful) return false;
  usual = root;
  for (const channel::JavaFrame frame : answer.frames) {
    if (frame.method != root) sightings_[std::uint64_t{frame.method}].with_caller = true;
  }
  return true;
}

std::size_t Stitcher::inlined_on_top(const AgentAnswer& answer) const {
  const JitCode* code = feed_.code.find(VirtAddr{answer.header.ip}, answer.header.time);
  if (code == nullptr || code->method == 0) return 0;
  const auto scope = code->frames_at(VirtAddr{answer.header.ip + 1});  // As the JVM looks it up.
  const bool same = scope.size() <= answer.frames.size() &&
                    std::equal(scope.begin(), scope.end(), answer.frames.begin(),
                               [](auto a, auto b) { return a.method == b.method; });
  return same ? scope.size() - 1 : 0;
}

std::vector<FrameId> Stitcher::name_code(VirtAddr address, Nanos time, bool outer_only) {
  std::vector<FrameId> named;
  const JitCode* code = feed_.code.find(address, time);
  if (code == nullptr || code->method == 0) return named;
  const auto scope = outer_only
                         ? std::vector<channel::JavaFrame>{{code->method, channel::kUnknownBci}}
                         : code->frames_at(address);
  for (const channel::JavaFrame& frame : scope) {
    const FrameKind kind = &frame == &scope.back() ? FrameKind::kC2 : FrameKind::kInlined;
    named.push_back(feed_.methods.name(frame, kind, frames_));
  }
  return named;
}

NamedStack Stitcher::java_frames(const AgentAnswer& answer) {
  const channel::Answer& header = answer.header;
  const bool failed = header.code != channel::AnswerCode::kOk;
  const bool from_caller = (header.flags & channel::kFromCaller) != 0;
  NamedStack stack;
  if (failed || from_caller) stack.frames = name_code(VirtAddr{header.ip}, header.time, true);
  if (failed || answer.frames.empty()) {
    stack.cut = failed ? reason_for_answer(header.code) : "AGCT found no Java frames";
    return stack;
  }

  // Below the top, all that can be known is that a method which was never compiled is interpreted.
  const std::size_t inlined = from_caller ? 0 : inlined_on_top(answer);
  const bool top_is_interpreted = !from_caller && (header.flags & channel::kInInterpreter) != 0;
  for (std::size_t i = 0; i < answer.frames.size(); ++i) {
    const channel::JavaFrame frame = answer.frames[i];
    FrameKind kind = i < inlined ? FrameKind::kInlined : FrameKind::kC2;
    if ((i == 0 && top_is_interpreted) ||
        (feed_.code_is_complete && !feed_.code.was_compiled(frame.method))) {
      kind = FrameKind::kInterpreted;
    }
    stack.frames.push_back(feed_.methods.name(frame, kind, frames_));
  }
  if (answer.frames.size() >= channel::kMaxFrames) {
    stack.cut = "too deep";
  } else if (!reaches_root(answer)) {
    stack.cut = "AGCT stopped early";
  }
  return stack;
}

NamedStack Stitcher::without_answer(const NamedStack& walk, std::string_view reason) const {
  const auto first_java = std::ranges::find_if(
      walk.frames, [&](FrameId frame) { return is_java_frame(frames_[frame].kind); });
  return {{walk.frames.begin(), first_java}, reason};
}

NamedStack Stitcher::stitch(const NamedStack& walk, const AgentAnswer& answer) {
  const auto last_java = std::find_if(walk.frames.rbegin(), walk.frames.rend(), [&](FrameId frame) {
    return is_java_frame(frames_[frame].kind);
  });
  const bool walk_has_java = last_java != walk.frames.rend();
  if (!walk_has_java && (walk.cut.empty() || answer.frames.empty())) return walk;

  const NamedStack java = java_frames(answer);
  NamedStack stack = without_answer(walk, java.cut);
  stack.frames.insert(stack.frames.end(), java.frames.begin(), java.frames.end());
  std::vector<FrameId>& native_root = roots_of(answer.header.tid).native;
  if (walk.cut.empty()) native_root.assign(last_java.base(), walk.frames.end());
  if (java.cut.empty()) {
    stack.frames.insert(stack.frames.end(), native_root.begin(), native_root.end());
  }
  return stack;
}

}  // namespace jvmbpf
