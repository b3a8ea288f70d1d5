// What /proc shows of a JVM that we mean to attach to.
#pragma once

#include <sys/types.h>

#include <string>

#include "base/fd.h"
#include "base/result.h"
#include "base/types.h"

namespace jvmbpf {

struct AttachTarget {
  // Fails unless the process has HotSpot mapped. Needs the right to trace it.
  static Result<AttachTarget> open(Pid pid);

  Pid pid{};
  Fd pidfd;
  Fd proc;
  Fd root;
  std::string inner_pid;  // As the JVM knows itself.
  uid_t uid = 0;
  gid_t gid = 0;
  std::string working_directory;
  std::string options;  // Its arguments, and the variables that hold more of them.
};

struct SignalReadiness {
  bool alive = false;
  bool stopped = false;
  bool catches_quit = false;
  bool has_dispatcher = false;  // The thread that acts on SIGQUIT.
  bool has_listener = false;    // The thread that serves the attach socket.
  bool names_threads = false;   // JDK 8 did not at first.
};
SignalReadiness read_signal_readiness(const AttachTarget& target);

// Whether the options, or a file that they name, mention -XX:+DisableAttachMechanism. Errs towards
// yes, and fails if such a file is gone: a wrong no makes the JVM print a thread dump.
Result<bool> options_disable_attach(const AttachTarget& target);

}  // namespace jvmbpf
