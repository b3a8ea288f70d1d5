#include "userspace/system/command.h"

#include <absl/strings/str_split.h>
#include <grp.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <iterator>
#include <sstream>

#include "base/host_program.h"
#include "base/output_file.h"
#include "userspace/system/procfs.h"

namespace jvmbpf {
namespace {

// The host's programs can ask its name services, such as LDAP.
bool become_sudo_caller() {
  const auto caller = sudo_caller();
  if (!caller) return true;
  const auto entry = output_of_host_program({"getent", "passwd", std::to_string(caller->uid)});
  const std::vector<std::string> account = absl::StrSplit(entry ? *entry : "", ':');
  std::vector<gid_t> groups;
  if (account.size() == 7) {
    ::setenv("HOME", account[5].c_str(), 1);
    ::setenv("USER", account[0].c_str(), 1);
    ::setenv("LOGNAME", account[0].c_str(), 1);
    const auto listed = output_of_host_program({"id", "-G", "--", account[0]});
    std::istringstream numbers{listed ? *listed : ""};
    groups.assign(std::istream_iterator<gid_t>{numbers}, {});
  }
  return ::setgroups(groups.size(), groups.data()) == 0 && ::setgid(caller->gid) == 0 &&
         ::setuid(caller->uid) == 0;
}

[[noreturn]] void run_when_told(int link, std::vector<std::string> words) {
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  for (const char* credentials : {"JVMBPF_PYROSCOPE_HEADERS", "JVMBPF_OTLP_HEADERS"})
    ::unsetenv(credentials);
  const bool ready = become_sudo_caller();
  int error = errno;
  ::send(link, "", 1, MSG_NOSIGNAL);
  char go = 0;
  if (::read(link, &go, 1) != 1) ::_exit(1);
  if (ready) {
    sigset_t none;
    ::sigemptyset(&none);
    ::sigprocmask(SIG_SETMASK, &none, nullptr);
    ::signal(SIGPIPE, SIG_DFL);
    ::signal(SIGXFSZ, SIG_DFL);
    ::execvp(arguments[0], arguments.data());
    error = errno;
  }
  ::send(link, &error, sizeof(error), MSG_NOSIGNAL);
  ::_exit(1);
}

}  // namespace

Result<ChildCommand> ChildCommand::prepare(const std::vector<std::string>& words) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return Error::from_errno("cannot start", words.front());
  }
  Fd ours{ends[0]};
  Fd theirs{ends[1]};
  const pid_t pid = ::fork();
  if (pid < 0) return Error::from_errno("cannot start", words.front());
  if (pid == 0) {
    ours = Fd{};
    run_when_told(theirs.get(), words);
  }
  // Its own children so far are no part of the command.
  theirs = Fd{};
  for (char ready = 0; ::read(ours.get(), &ready, 1) < 0 && errno == EINTR;) {
  }
  TRY_VALUE(handle, open_pidfd(static_cast<Pid>(pid)));
  return ChildCommand{static_cast<Pid>(pid), std::move(handle), std::move(ours), words.front()};
}

// A command that never ran ends when its link closes. One that is running is the user's work, so a
// failure of ours leaves it alone.
ChildCommand::~ChildCommand() {
  if (!handle_ || !link_) return;
  link_ = Fd{};
  ::waitpid(static_cast<pid_t>(pid_), nullptr, 0);
}

Result<void> ChildCommand::release() {
  ::send(link_.get(), "", 1, MSG_NOSIGNAL);
  int error = 0;
  if (::read(link_.get(), &error, sizeof(error)) == sizeof(error)) {
    const bool is_number = program_.find_first_not_of("0123456789,") == std::string::npos;
    errno = error;
    const Error failure = Error::from_errno("cannot run", program_);
    return failure.with_hint(
        is_number && !program_.empty()
            ? "to profile a running process, write -p " + program_
            : "check its name, and the PATH that sudo sets; a running process takes -p NAME");
  }
  link_ = Fd{};
  return {};
}

void ChildCommand::terminate() const {
  if (handle_) ::kill(static_cast<pid_t>(pid_), SIGTERM);  // Unreaped, so the pid is still its own.
}

std::optional<int> ChildCommand::wait(int interrupt_fd) {
  std::array<pollfd, 2> events{{{handle_.get(), POLLIN, 0}, {interrupt_fd, POLLIN, 0}}};
  while (::poll(events.data(), events.size(), -1) < 0 && errno == EINTR) {
  }
  int status = 0;
  if (events[0].revents == 0 || ::waitpid(static_cast<pid_t>(pid_), &status, 0) < 0) {
    return std::nullopt;
  }
  handle_ = Fd{};
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

}  // namespace jvmbpf
