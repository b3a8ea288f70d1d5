#pragma once

#include <optional>
#include <vector>

#include "base/fd.h"
#include "base/result.h"
#include "base/types.h"

namespace jvmbpf {

// The processes whose end ends the recording.
class EndWatch {
 public:
  void add(Pid pid);
  // `child`, which was added, is the target, and is sampled from its first instruction.
  void expect_whole_run(Pid child) { command_ = child; }
  // Whether it has exited by itself: not by a signal, nor after the recording was told to stop.
  [[nodiscard]] bool saw_whole_run() const;

  // Sleeps until `deadline`, or until one of `wake_fds` is readable. True if the recording is to
  // end: `stop_fd` is readable, or the processes that it waits for have all ended.
  bool wait_for_end(Nanos deadline, int stop_fd, const std::vector<int>& wake_fds);
  // Fails if the recording is to end before then.
  Result<void> wait_out_delay(Nanos delay, int stop_fd);

 private:
  std::vector<Fd> handles_;
  bool waits_for_processes_ = false;
  bool was_stopped_ = false;
  std::optional<Pid> command_;
};

}  // namespace jvmbpf
