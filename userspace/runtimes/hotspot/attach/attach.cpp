#include "userspace/runtimes/hotspot/attach/attach.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <vector>

#include "base/clock.h"
#include "base/descriptors.h"
#include "base/file.h"
#include "base/own_cost.h"
#include "userspace/runtimes/hotspot/attach/attach_protocol.h"

namespace jvmbpf {
namespace {

constexpr unsigned kAttachChildSeconds = 75;  // More than the limits of all its steps.

// Comes before any allocation, which can hang in the child of a process that has threads.
void limit_lifetime() {
  ::signal(SIGALRM, SIG_DFL);
  ::alarm(kAttachChildSeconds);
  for (const int signal : {SIGPIPE, SIGINT, SIGTERM, SIGHUP}) ::signal(signal, SIG_IGN);
  sigset_t none;
  ::sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
}

// The child may outlive the recorder, and must not keep its events, locks or terminal alive.
void leave_the_recorder(const std::vector<int>& kept) {
  ::setsid();
  ::prctl(PR_SET_NAME, "jvmbpf-attach");
  close_all_descriptors_but(kept);
}

// Only the effective ids change, so that user can neither signal this process nor read its memory.
Result<void> act_as_owner(const AttachTarget& target) {
  if (::geteuid() == target.uid && ::getegid() == target.gid) return {};
  if (::setgroups(0, nullptr) != 0 || ::setegid(target.gid) != 0 || ::seteuid(target.uid) != 0) {
    return Error::from_errno("cannot act as its user");
  }
  // The kernel does this only when the user was root.
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3, .pid = 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> none{};
  if (target.uid != 0 && ::syscall(SYS_capset, &header, none.data()) != 0) {
    return Error::from_errno("cannot give up privileges to attach");
  }
  return {};
}

using AttachRequest = decltype(request_agent_load);

// The report is the child's CPU time, and then "+REPLY" or "-MESSAGE\0HINT".
[[noreturn]] void run_attach_child(const AttachTarget& target, std::optional<bool> attach_disabled,
                                   AttachRequest* request, const Fd& report) {
  limit_lifetime();
  leave_the_recorder({target.pidfd.get(), target.proc.get(), target.root.get(), report.get()});
  const auto recorder_listens = [&] {
    pollfd pipe{.fd = report.get()};
    return ::poll(&pipe, 1, 0) == 0;
  };
  const auto acting = act_as_owner(target);
  const auto reply = acting ? request(target, attach_disabled, recorder_listens)
                            : Result<std::string>{acting.error()};
  const std::string text =
      reply ? "+" + *reply : "-" + reply.error().message() + '\0' + reply.error().hint();
  const Nanos cpu_time = now(CLOCK_PROCESS_CPUTIME_ID);
  const std::string bytes{reinterpret_cast<const char*>(&cpu_time), sizeof(cpu_time)};
  ::_exit(write_all(report.get(), bytes + text) ? 0 : 1);
}

Result<std::string> await_attach_report(const Fd& report, const std::stop_token& stop) {
  const Nanos deadline = now() + kAttachChildSeconds * kSecond;
  std::string text;
  for (pollfd pipe{.fd = report.get(), .events = POLLIN};;) {
    if (now() > deadline) return Error{"attaching did not finish"};
    if (::poll(&pipe, 1, 50) <= 0) {
      if (stop.stop_requested()) return Error{"the recording ended first", ECANCELED};
      continue;
    }
    std::array<char, 8192> piece{};
    const ssize_t size = ::read(report.get(), piece.data(), piece.size());
    if (size <= 0) break;
    text.append(piece.data(), static_cast<std::size_t>(size));
  }
  Nanos cpu_time = 0;
  text.erase(0, text.copy(reinterpret_cast<char*>(&cpu_time), sizeof(cpu_time)));
  add_helper_cpu_time(cpu_time);
  if (text.starts_with('+')) return text.substr(1);
  const std::size_t hint = text.find('\0');
  if (hint == std::string::npos) return Error{"attaching did not finish"};
  return Error{text.substr(1, hint - 1)}.with_hint(text.substr(hint + 1));
}

Result<std::string> attach_from_child(Pid pid, std::optional<bool> attach_disabled,
                                      AttachRequest* request, const std::stop_token& stop) {
  TRY_VALUE(target, AttachTarget::open(pid));
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return Error::from_errno("cannot attach");
  const Fd report{ends[0]};
  Fd child_end{ends[1]};

  // Forked twice, so that nobody has to wait for a child that is stuck or still tidying up.
  const pid_t parent = ::fork();
  if (parent < 0) return Error::from_errno("cannot start a process to attach from");
  if (parent == 0) {
    if (::fork() == 0) run_attach_child(target, attach_disabled, request, child_end);
    ::_exit(0);
  }
  child_end = Fd{};
  rusage used{};
  ::wait4(parent, nullptr, 0, &used);
  for (const timeval& time : {used.ru_utime, used.ru_stime}) {
    add_helper_cpu_time(time.tv_sec * kSecond + time.tv_usec * kMicrosecond);
  }
  return await_attach_report(report, stop);
}

}  // namespace

Result<std::string> load_agent(Pid pid, std::optional<bool> attach_disabled,
                               const std::stop_token& stop) {
  return attach_from_child(pid, attach_disabled, request_agent_load, stop);
}

Result<std::string> ask_for_histogram(Pid pid, std::optional<bool> attach_disabled) {
  return attach_from_child(pid, attach_disabled, request_histogram, {});
}

}  // namespace jvmbpf
