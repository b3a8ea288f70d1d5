#include "symbolizer/python/frame_placer.h"

#include <algorithm>

#include "base/file.h"
#include "symbolizer/unwind/instruction_of.h"

namespace jvmbpf {

FramePlacer::FramePlacer(const InterpreterFile& file, std::uint64_t load_bias, PythonNamer& namer,
                         FrameTable& frames)
    : file_(file),
      load_bias_(load_bias),
      namer_(namer),
      unread_(frames.intern(kUnreadPythonFrame)),
      gil_(frames.intern({.name = kGilFrame, .kind = FrameKind::kPython})),
      greenlet_(frames.intern({.name = "[greenlet]", .kind = FrameKind::kPython})) {}

void FramePlacer::read_calls(std::span<const raw_frame> heap_frames, unsigned flags) {
  const bool has_call_per_frame = file_.release()->walk.calls == PYTHON_CALL_PER_FRAME;
  frames_.clear();
  calls_.clear();
  const auto end_call = [&](std::uint64_t on_stack) {
    calls_.push_back({calls_.empty() ? 0 : calls_.back().end, frames_.size(), on_stack});
  };
  std::uint64_t globals = 0;
  for (const raw_frame& frame : heap_frames) {
    if (frame.kind == FRAME_PYTHON_GLOBALS) globals = frame.address;
    if (frame.kind == FRAME_PYTHON) frames_.push_back({frame, globals});
    if (frame.kind == FRAME_PYTHON_CALL) end_call(frame.address);
    if (frame.kind == FRAME_PYTHON && has_call_per_frame) end_call(0);
  }
  if ((flags & PYTHON_TOO_DEEP) != 0 && !has_call_per_frame) end_call(0);
  // Without all of them there is nothing to count.
  if ((flags & PYTHON_UNREADABLE) != 0 && has_call_per_frame) calls_.clear();
}

ElfAddr FramePlacer::address_of(const raw_frame& frame) const {
  return ElfAddr{raw(instruction_of(frame)) - load_bias_};
}

std::size_t FramePlacer::evaluator_between_frames(std::span<const raw_frame> stack) const {
  const auto at =
      static_cast<std::size_t>(std::ranges::find(roles_, NativeRole::kEvaluator) - roles_.begin());
  if (at == roles_.size()) return kNowhere;
  // There it only checks the depth of recursion, or the result.
  return at == 0 || (at == 1 && file_.contains(address_of(stack[0]))) ? at : kNowhere;
}

// A call that fits no frame of a whole stack was read while it was half made, and is dropped.
void FramePlacer::place_by_address(std::span<const raw_frame> stack, bool is_whole) {
  constexpr std::uint64_t kLargestEvaluatorFrame = 4096;
  std::size_t at = 0;
  std::erase_if(calls_, [&](Call& call) {
    for (std::size_t i = at; i < stack.size(); ++i) {
      if (stack[i].kind != FRAME_NATIVE) continue;
      const bool has_caller = i + 1 < stack.size() && stack[i + 1].kind == FRAME_NATIVE;
      const std::uint64_t size =
          has_caller ? stack[i + 1].detail - stack[i].detail : kLargestEvaluatorFrame;
      const bool is_evaluator = roles_[i] == NativeRole::kEvaluator;
      if (call.on_stack == 0
              ? !is_evaluator
              : call.on_stack - stack[i].detail >= size || (!is_evaluator && !has_caller)) {
        continue;
      }
      at = i + 1;
      call.place = i;
      return false;
    }
    return is_whole;
  });
}

// A greenlet runs on top of what its thread's stack held when it began.
bool FramePlacer::has_started_greenlet(std::size_t evaluator, std::span<const raw_frame> stack,
                                       const PathLookup& path_at) const {
  for (std::size_t i = evaluator; i-- > 0;) {
    if (roles_[i] == NativeRole::kInterpreter) continue;
    return stack[i].kind == FRAME_NATIVE && roles_[i] == NativeRole::kShown &&
           base_name(path_at(VirtAddr{stack[i].address})).starts_with("_greenlet");
  }
  return false;
}

// Those of the present greenlet, if there is one.
std::size_t FramePlacer::count_evaluators(std::span<const raw_frame> stack,
                                          const PathLookup& path_at) const {
  std::size_t count = 0;
  for (std::size_t i = 0; i < roles_.size(); ++i) {
    if (roles_[i] != NativeRole::kEvaluator) continue;
    if (count >= calls_.size() && has_started_greenlet(i, stack, path_at)) break;
    ++count;
  }
  return count;
}

void FramePlacer::place_by_count(std::size_t evaluators, std::size_t idle_evaluator, bool is_whole,
                                 bool may_lack_some) {
  if (is_whole && (evaluators < calls_.size() || (evaluators > calls_.size() && may_lack_some)))
    return calls_.clear();
  const bool has_idle = is_whole && evaluators == calls_.size() + 1;
  auto call = calls_.begin();
  for (std::size_t i = 0; i < roles_.size() && call != calls_.end(); ++i) {
    if (roles_[i] == NativeRole::kEvaluator && !(has_idle && i == idle_evaluator))
      (call++)->place = i;
  }
}

void FramePlacer::add(const Call& call) {
  for (std::size_t i = call.begin; i < call.end; ++i) {
    const auto& [frame, globals] = frames_[i];
    if (const auto id = frame.address != 0 ? namer_.name(frame, globals) : unread_) add(*id);
  }
}

void FramePlacer::read_names(std::span<const raw_frame> heap_frames) {
  read_calls(heap_frames, 0);
  add(Call{0, frames_.size()});
}

void FramePlacer::place(std::span<const raw_frame> heap_frames, std::vector<raw_frame>& stack,
                        stop_reason& stop, const PathLookup& path_at) {
  const unsigned flags = heap_frames.empty() ? 0 : heap_frames.back().flags;
  roles_.clear();
  for (const raw_frame& frame : stack) {
    roles_.push_back(frame.kind != FRAME_NATIVE              ? NativeRole::kShown
                     : (frame.flags & FRAME_TRAMPOLINE) != 0 ? NativeRole::kInterpreter
                                                             : file_.role_at(address_of(frame)));
  }
  const bool is_whole = stop == STOP_ROOT;
  if (is_whole && !roles_.empty()) roles_.back() = NativeRole::kShown;
  read_calls(heap_frames, flags);
  const bool is_at_gil = (flags & PYTHON_AT_GIL) != 0;
  // As Python starts and ends, its native frames are all that there is to show.
  if (calls_.empty() && !is_at_gil && std::ranges::count(roles_, NativeRole::kEvaluator) == 0)
    return;

  const bool may_lack_some = (flags & PYTHON_MAY_LACK_SOME) != 0;
  const std::size_t idle_evaluator =
      !calls_.empty() && !may_lack_some && (flags & PYTHON_UNREADABLE) == 0
          ? evaluator_between_frames(stack)
          : kNowhere;
  const bool is_too_deep = (flags & PYTHON_TOO_DEEP) != 0;
  if (file_.release()->walk.calls == PYTHON_CALL_PER_FRAME) {
    place_by_count(count_evaluators(stack, path_at), idle_evaluator, is_whole && !is_too_deep,
                   may_lack_some);
  } else {
    place_by_address(stack, is_whole);
  }

  placed_.clear();
  const bool has_all_calls =
      (flags & ~PYTHON_AT_GIL) == 0 && !calls_.empty() && calls_.back().end == frames_.size();
  bool lacks_gil = is_at_gil;
  auto call = calls_.begin();
  for (std::size_t i = 0; i < stack.size() && !(is_too_deep && call == calls_.end()); ++i) {
    if (stack[i].kind == FRAME_NATIVE && roles_[i] != NativeRole::kShown &&
        std::exchange(lacks_gil, false)) {
      add(gil_);
    }
    if (call != calls_.end() && call->place == i) {
      // A step by a frame pointer that was the evaluator's has passed over that.
      if (!file_.contains(address_of(stack[i]))) placed_.push_back(stack[i]);
      add(*call++);
    } else if (roles_[i] == NativeRole::kShown) {
      placed_.push_back(stack[i]);
    } else if (roles_[i] == NativeRole::kEvaluator && call == calls_.end() && has_all_calls &&
               has_started_greenlet(i, stack, path_at)) {
      add(greenlet_);
      stop = STOP_ROOT;
      break;
    } else if (roles_[i] == NativeRole::kEvaluator && i != idle_evaluator) {
      add(unread_);
    }
  }
  if (call != calls_.end()) placed_.push_back({0, FRAME_GAP, 0, stop});
  for (; call != calls_.end(); ++call) add(*call);
  if (is_too_deep) stop = STOP_TOO_DEEP;
  stack.swap(placed_);
}

}  // namespace jvmbpf
