#pragma once

#include <absl/container/flat_hash_map.h>

#include <optional>
#include <string>
#include <utility>

#include "base/frame_table.h"
#include "bpf/unwind/abi.h"
#include "symbolizer/python/line_table.h"
#include "symbolizer/python/objects.h"
#include "symbolizer/python/qualified_names.h"
#include "symbolizer/python/time_allowance.h"

namespace jvmbpf {

inline constexpr Frame kUnreadPythonFrame{
    .name = "[python]", .kind = FrameKind::kPython, .flags = kFrameUnnamed};

// Names the frames of one Python process.
class PythonNamer {
 public:
  // It borrows `objects`.
  PythonNamer(PythonObjects& objects, FrameTable& frames)
      : objects_(objects), frames_(frames.lease()) {}

  // Of a FRAME_PYTHON. It is `[unloaded]` if the code has gone, and nothing for a frame that Python
  // does not show either.
  std::optional<FrameId> name(const raw_frame& frame, std::uint64_t globals);
  // Whether any was `[unloaded]` since the last call.
  bool take_missed() { return std::exchange(has_missed_, false); }

 private:
  struct Code {
    std::optional<FrameId> function;
    bool is_final = true;  // Or else another reading may tell more.
    PythonLineTable lines;
    absl::flat_hash_map<std::uint32_t, FrameId> by_instruction;
  };

  std::optional<Code> read_code(const raw_frame& frame, std::uint64_t globals);
  std::optional<FrameId> frame_in(Code& code, const raw_frame& frame);
  struct Module {
    std::string name;
    bool has_the_file = false;  // So the code was not generated.
  };
  Module module_of(std::uint64_t globals, const std::string& file, bool is_alive);

  PythonObjects& objects_;
  QualifiedNames qualified_names_{objects_};
  FrameTable frames_;
  absl::flat_hash_map<std::pair<std::uint64_t, std::uint64_t>, Code>
      codes_;  // By address and print.
  std::size_t kept_bytes_ = 0;
  // A process's budget is checked only between samples, and crafted code can make one take seconds.
  TimeAllowance reading_{300 * kMillisecond, 5};
  bool has_missed_ = false;
};

}  // namespace jvmbpf
