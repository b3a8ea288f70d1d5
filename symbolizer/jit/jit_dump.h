#pragma once

#include <optional>
#include <string_view>

#include "base/fd.h"
#include "base/frame_table.h"
#include "base/types.h"
#include "symbolizer/jit/code_ranges.h"

namespace jvmbpf {

// A process shows where its jitdump is by mapping it.
bool is_jit_dump(std::string_view path);

// The jit-PID.dump in which Node, Python and others name the code that they generate. It is
// followed as it grows. For one thread at a time.
class JitDump {
 public:
  JitDump(Fd file, FrameTable& frames) : file_(std::move(file)), frames_(frames.lease()) {}

  // Nothing if what lies there now came after `time`.
  std::optional<FrameId> frame_at(VirtAddr address, Nanos time);
  // Reads what has been added, now.
  void refresh();

 private:
  bool read_header();
  void take_record(std::string_view start);

  Fd file_;
  FrameTable frames_;
  CodeRanges ranges_;
  std::uint64_t consumed_ = 0;
  bool has_our_clock_ = false;
  Nanos next_reading_ = 0;
};

}  // namespace jvmbpf
