#pragma once

#include <sys/types.h>

#include <cstddef>
#include <memory>
#include <optional>

#include "base/fd.h"
#include "base/frame_table.h"
#include "base/result.h"
#include "base/types.h"

namespace jvmbpf {

// The /tmp/perf-PID.map in which Node, Python, .NET and others name the code that they generate.
// For one thread at a time.
class PerfMap {
 public:
  // Opens the map of a running process, under the pid and in the root that the process sees. Keeps
  // only the file, so names outlive the process. With no map yet the error's code is ENOENT: try
  // again later.
  static Result<PerfMap> open(Pid pid, FrameTable& frames);
  // The same from parts. The file must belong to `owner` or to root.
  static Result<PerfMap> open(const Fd& process_root, Pid inner_pid, uid_t owner,
                              FrameTable& frames);

  PerfMap(PerfMap&&) noexcept;
  PerfMap& operator=(PerfMap&&) noexcept;
  ~PerfMap();

  // The last line that covers the address wins. Looks for new lines when none does, and otherwise
  // every few milliseconds.
  std::optional<FrameId> frame_at(VirtAddr address);

  // Reads what has been added or rewritten, now.
  void refresh();

  [[nodiscard]] std::size_t memory_bytes() const;

 private:
  class State;
  explicit PerfMap(std::unique_ptr<State> state);
  std::unique_ptr<State> state_;
};

}  // namespace jvmbpf
