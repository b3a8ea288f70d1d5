#pragma once

#include <vector>

#include "base/fd.h"
#include "base/result.h"
#include "base/types.h"

namespace jvmbpf {

// The processes whose end ends the recording.
class EndWatch {
 public:
  void add(Pid pid);

  // Sleeps until `deadline`, or until one of `wake_fds` is readable. True if the recording is to
  // end: `stop_fd` is readable, or the processes that it waits for have all ended.
  bool wait_for_end(Nanos deadline, int stop_fd, const std::vector<int>& wake_fds);
  // Fails if the recording is to end before then.
  Result<void> wait_out_delay(Nanos delay, int stop_fd);

 private:
  std::vector<Fd> handles_;
  bool waits_for_processes_ = false;
};

}  // namespace jvmbpf
