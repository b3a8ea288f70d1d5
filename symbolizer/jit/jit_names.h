#pragma once

#include <memory>
#include <optional>

#include "symbolizer/jit/jit_dump.h"
#include "symbolizer/jit/perf_map.h"

namespace jvmbpf {

// The files in which a process names the code that it generates. Either may be null.
struct JitNames {
  std::shared_ptr<PerfMap> perf_map;
  std::shared_ptr<JitDump> dump;

  // A map is written line by line, so it is the less likely to lag.
  [[nodiscard]] std::optional<FrameId> frame_at(VirtAddr address, Nanos time) const {
    const auto frame = perf_map ? perf_map->frame_at(address) : std::nullopt;
    return frame || !dump ? frame : dump->frame_at(address, time);
  }
};

}  // namespace jvmbpf
