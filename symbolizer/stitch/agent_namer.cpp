#include "symbolizer/stitch/agent_namer.h"

#include <algorithm>

namespace jvmbpf {
namespace {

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

// AsyncGetCallTrace goes from a virtual thread's thawed frames straight to its carrier's.
bool drop_below_frozen_frames(std::vector<FrameId>& stack, const FrameTable& frames) {
  const auto entry = std::ranges::find(stack, "jdk.internal.vm.Continuation.enterSpecial",
                                       [&](FrameId frame) { return frames[frame].name; });
  if (entry == stack.end() || entry == stack.begin() ||
      frames[*std::prev(entry)].name == "jdk.internal.vm.Continuation.enter") {
    return false;
  }
  stack.erase(entry, stack.end());
  return true;
}

}  // namespace

// AsyncGetCallTrace stops without a word at a frame that it distrusts. That shows as a root which
// is not the thread's usual one. A thread that began in `run` keeps that root; the main thread and
// native ones may take another, but not a rare one, nor one that has been seen with a caller.
bool AgentNamer::reaches_root(const AgentAnswer& answer, bool root_is_run) {
  const std::uint64_t root = answer.frames.back().method;
  if (usual_roots_.size() > kMaxRememberedThreads) usual_roots_.clear();
  Root& usual = usual_roots_[answer.header.tid];
  if (sightings_.size() > channel::kMaxMethodIds) sightings_.clear();
  Sightings& seen = sightings_[root];
  ++seen.as_root;
  const bool changes = usual.method != 0 && usual.method != root;
  const bool doubtful =
      root_is_run
          ? changes && seen.with_caller
          : seen.with_caller || (changes && (usual.is_run || seen.as_root < kRootSightings));
  if (doubtful) return false;
  usual = {root, root_is_run};
  for (const channel::JavaFrame frame : answer.frames) {
    if (frame.method != root) sightings_[std::uint64_t{frame.method}].with_caller = true;
  }
  return true;
}

std::optional<std::size_t> AgentNamer::inlined_on_top(const AgentAnswer& answer) const {
  const JitCode* code = feed_.code.find(VirtAddr{answer.header.ip}, answer.header.time);
  if (code == nullptr || code->method == 0) return std::nullopt;
  const auto scope = code->frames_at(VirtAddr{answer.header.ip + 1});  // As the JVM looks it up.
  const bool same = scope.size() <= answer.frames.size() &&
                    std::equal(scope.begin(), scope.end(), answer.frames.begin(),
                               [](auto a, auto b) { return a.method == b.method; });
  return same ? std::optional{scope.size() - 1} : std::nullopt;
}

std::optional<FrameId> AgentNamer::name_stub(VirtAddr address, Nanos time) {
  const JitCode* code = feed_.code.find(address, time);
  if (code == nullptr || code->method != 0 || code->details == "Interpreter") return std::nullopt;
  return frames_.intern({.name = code->details, .kind = FrameKind::kJvm});
}

std::vector<FrameId> AgentNamer::name_compiled(const raw_frame& frame) {
  const JitCode* code = feed_.code.find_nmethod(VirtAddr{std::uint64_t{frame.address}},
                                                static_cast<std::uint32_t>(frame.detail >> 32));
  if (code == nullptr || code->method == 0) return {};
  if (frame.flags == 0) {
    return name_scope(code->frames_at(VirtAddr{raw(code->start) + (frame.detail & UINT32_MAX)}));
  }
  // Between calls only the code itself could tell what is inlined, and that is gone.
  Frame outer = frames_[name_scope({{code->method, channel::kUnknownBci}}).front()];
  if ((frame.flags & FRAME_OUTER_ONLY) == 0) outer.flags |= kFrameMayHideInlined;
  return {frames_.intern(outer)};
}

std::vector<FrameId> AgentNamer::name_scope(const std::vector<channel::JavaFrame>& scope) {
  std::vector<FrameId> named;
  for (const channel::JavaFrame& frame : scope) {
    const FrameKind kind = &frame == &scope.back() ? FrameKind::kC2 : FrameKind::kInlined;
    named.push_back(feed_.methods.name(frame, kind, frames_));
  }
  return named;
}

NamedStack AgentNamer::java_frames(const AgentAnswer& answer) {
  const channel::Answer& header = answer.header;
  const bool failed = header.code != channel::AnswerCode::kOk;
  const bool from_caller = (header.flags & channel::kFromCaller) != 0;
  NamedStack stack;
  if (failed || from_caller) {
    const JitCode* top = feed_.code.find(VirtAddr{header.ip}, header.time);
    if (top != nullptr && top->method != 0) {
      stack.frames = name_scope({{top->method, channel::kUnknownBci}});
    }
    stack.top = stack.frames.empty() ? NamedStack::Top::kInlinedAreUnmarked
                                     : NamedStack::Top::kInlinedAreMarked;
  }
  if (failed || answer.frames.empty()) {
    stack.cut = failed ? reason_for_answer(header.code) : "AGCT found no Java frames";
    return stack;
  }

  // Below the top, all that can be known is that a method which was never compiled is interpreted.
  const auto inlined = from_caller ? std::nullopt : inlined_on_top(answer);
  const bool top_is_interpreted = !from_caller && (header.flags & channel::kInInterpreter) != 0;
  if (inlined) {
    stack.top = NamedStack::Top::kInlinedAreMarked;
  } else if (!from_caller && !top_is_interpreted && !feed_.code_is_complete) {
    stack.top = NamedStack::Top::kInlinedAreUnmarked;
  }
  for (std::size_t i = 0; i < answer.frames.size(); ++i) {
    const channel::JavaFrame frame = answer.frames[i];
    FrameKind kind = i < inlined.value_or(0) ? FrameKind::kInlined : FrameKind::kC2;
    if ((i == 0 && top_is_interpreted) ||
        (feed_.code_is_complete && !feed_.code.was_compiled(frame.method))) {
      kind = FrameKind::kInterpreted;
    }
    stack.frames.push_back(feed_.methods.name(frame, kind, frames_));
  }
  if (answer.frames.size() >= channel::kMaxFrames) {
    stack.cut = "too deep";
  } else if (drop_below_frozen_frames(stack.frames, frames_)) {
    stack.cut = "AGCT in a virtual thread";
  } else if (!reaches_root(answer, frames_[stack.frames.back()].name.ends_with(".run"))) {
    stack.cut = "AGCT stopped early";
  }
  return stack;
}

}  // namespace jvmbpf
