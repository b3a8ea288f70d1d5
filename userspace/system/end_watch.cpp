#include "userspace/system/end_watch.h"

#include <poll.h>
#include <sys/wait.h>

#include <algorithm>

#include "base/clock.h"
#include "userspace/system/procfs.h"

namespace jvmbpf {

void EndWatch::add(Pid pid) {
  waits_for_processes_ = true;
  if (auto handle = open_pidfd(pid)) handles_.push_back(std::move(*handle));
}

bool EndWatch::wait_for_end(Nanos deadline, int stop_fd, const std::vector<int>& wake_fds) {
  std::vector<pollfd> events;
  events.reserve(handles_.size() + wake_fds.size() + 1);
  for (const Fd& handle : handles_) events.push_back({handle.get(), POLLIN, 0});
  for (const int fd : wake_fds) events.push_back({fd, POLLIN, 0});
  events.push_back({stop_fd, POLLIN, 0});
  const Nanos left = std::max<Nanos>(deadline - now(), 0);
  const timespec timeout{left / kSecond, left % kSecond};
  ::ppoll(events.data(), events.size(), &timeout, nullptr);
  for (std::size_t i = 0; i < handles_.size(); ++i) {
    if (events[i].revents != 0) handles_[i] = Fd{};
  }
  std::erase_if(handles_, [](const Fd& handle) { return !handle; });
  was_stopped_ = events.back().revents != 0;
  return was_stopped_ || (waits_for_processes_ && handles_.empty());
}

bool EndWatch::saw_whole_run() const {
  // Shells and JVMs catch the signal N, and exit with 128 + N.
  const auto tells_of_signal = [](int status) { return status > 128 && status <= 128 + SIGRTMAX; };
  siginfo_t end{};
  return command_ && !was_stopped_ && handles_.empty() &&
         ::waitid(P_PID, raw(*command_), &end, WEXITED | WNOHANG | WNOWAIT) == 0 &&
         end.si_code == CLD_EXITED && !tells_of_signal(end.si_status);
}

Result<void> EndWatch::wait_out_delay(Nanos delay, int stop_fd) {
  for (const Nanos begin = now() + delay; now() < begin;) {
    if (wait_for_end(begin, stop_fd, {})) {
      return Error{"it ended before --delay had passed, so nothing was recorded"}.with_hint(
          "use a shorter delay");
    }
  }
  return {};
}

}  // namespace jvmbpf
