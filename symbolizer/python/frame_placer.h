#pragma once

#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "base/frame_table.h"
#include "bpf/unwind/abi.h"
#include "symbolizer/python/code_namer.h"
#include "symbolizer/python/interpreter_file.h"

namespace jvmbpf {

// Puts a thread's Python frames where the interpreter's native ones were.
class FramePlacer {
 public:
  using PathLookup = std::function<std::string_view(VirtAddr code)>;

  // It borrows `file`, whose release is known, and `namer`.
  FramePlacer(const InterpreterFile& file, std::uint64_t load_bias, PythonNamer& namer,
              FrameTable& frames);

  // `stack` is leaf first, and `stop` is why its walk ended. `heap_frames` are as the walk listed
  // them, and empty if it could not.
  void place(std::span<const raw_frame> heap_frames, std::vector<raw_frame>& stack,
             stop_reason& stop, const PathLookup& path_at);
  // Has their names read now, for a later place().
  void read_names(std::span<const raw_frame> heap_frames);

 private:
  static constexpr std::size_t kNowhere = ~std::size_t{0};

  // The frames that one native frame runs.
  struct Call {
    std::size_t begin = 0, end = 0;  // In `frames_`.
    std::uint64_t on_stack = 0;      // An address within that frame, if one is known.
    std::size_t place = kNowhere;    // In the stack.
  };
  struct PythonFrame {
    raw_frame frame;
    std::uint64_t globals;
  };

  void read_calls(std::span<const raw_frame> heap_frames, unsigned flags);
  [[nodiscard]] ElfAddr address_of(const raw_frame& frame) const;
  // The innermost evaluator, if it may have yet to take up its frame or have let go of it.
  [[nodiscard]] std::size_t evaluator_between_frames(std::span<const raw_frame> stack) const;
  void place_by_address(std::span<const raw_frame> stack, bool is_whole);
  [[nodiscard]] bool has_started_greenlet(std::size_t evaluator, std::span<const raw_frame> stack,
                                          const PathLookup& path_at) const;
  [[nodiscard]] std::size_t count_evaluators(std::span<const raw_frame> stack,
                                             const PathLookup& path_at) const;
  void place_by_count(std::size_t evaluators, std::size_t idle_evaluator, bool is_whole,
                      bool may_lack_some);
  void add(const Call& call);
  void add(FrameId frame) { placed_.push_back({raw(frame), FRAME_NAMED, 0, 0}); }

  const InterpreterFile& file_;
  std::uint64_t load_bias_;
  PythonNamer& namer_;
  FrameId unread_, gil_, greenlet_;
  // These are of the present stack.
  std::vector<NativeRole> roles_;
  std::vector<PythonFrame> frames_;
  std::vector<Call> calls_;
  std::vector<raw_frame> placed_;
};

}  // namespace jvmbpf
