#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "base/fd.h"
#include "base/frame_table.h"
#include "base/memory.h"
#include "base/types.h"
#include "symbolizer/jit/code_ranges.h"

namespace jvmbpf {

// A process shows where its jitdump is by mapping it.
bool is_jit_dump(std::string_view path);

// The jit-PID.dump in which Node, Python and others name the code that they generate. It is
// followed as it grows. For one thread at a time.
class JitDump {
 public:
  // `memory` is the process's, or null.
  JitDump(Fd file, std::unique_ptr<const Memory> memory, FrameTable& frames)
      : file_(std::move(file)), memory_(std::move(memory)), frames_(frames.lease()) {}

  // Nothing if what lies there now came after `time`, or is not in the file yet.
  std::optional<FrameId> frame_at(VirtAddr address, Nanos time);
  // Reads what has been added, now.
  void refresh();

 private:
  bool read_header();
  [[nodiscard]] bool was_replaced(std::uint64_t start, std::string_view code) const;
  void take_record(std::string_view start);

  Fd file_;
  std::unique_ptr<const Memory> memory_;
  FrameTable frames_;
  CodeRanges ranges_;
  std::uint64_t consumed_ = 0;
  bool has_our_clock_ = false;
  Nanos next_reading_ = 0;
};

}  // namespace jvmbpf
