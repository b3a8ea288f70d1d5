#include "userspace/cli/start_and_stop.h"

#include <sys/signalfd.h>

#include <csignal>

namespace jvmbpf {

int end_command(ChildCommand& command, int stop_fd) {
  command.terminate();
  // Only a further signal gives up on the command.
  for (signalfd_siginfo taken{}; ::read(stop_fd, &taken, sizeof(taken)) > 0;) {
  }
  return command.wait(stop_fd).value_or(1);
}

Result<Fd> watch_stop_signals() {
  sigset_t signals;
  ::sigemptyset(&signals);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) ::sigaddset(&signals, signal);
  ::sigprocmask(SIG_BLOCK, &signals, nullptr);
  // A closed terminal or a limit on file size must not end us before the file is whole.
  ::signal(SIGPIPE, SIG_IGN);
  ::signal(SIGXFSZ, SIG_IGN);
  Fd fd{::signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK)};
  if (!fd) return Error::from_errno("cannot watch for signals");
  return fd;
}

Result<std::optional<ChildCommand>> prepare_command(const RecordOptions& options) {
  if (options.target.command.empty()) return std::optional<ChildCommand>{};
  TRY_VALUE(command, ChildCommand::prepare(options.target.command));
  return std::optional{std::move(command)};
}

}  // namespace jvmbpf
