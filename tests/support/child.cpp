#include "tests/support/child.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <csignal>
#include <cstdio>
#include <ostream>

#include "base/clock.h"
#include "base/file.h"
#include "tests/support/must.h"

namespace jvmbpf::test {
namespace {

// A file and not a pipe, so that a child never blocks on output that nobody reads.
Fd capture_file() {
  Fd fd{::memfd_create("output", MFD_CLOEXEC)};
  if (!fd || ::fcntl(fd.get(), F_SETFL, O_APPEND) != 0) throw_errno("cannot capture output");
  return fd;
}

std::string captured(const Fd& fd) {
  return must(read_file("/proc/self/fd/" + std::to_string(fd.get()), std::size_t{1} << 30));
}

pid_t system_pid(Pid pid) { return static_cast<pid_t>(raw(pid)); }

[[noreturn]] void become(char* const* argv, int in, int out, int err) {
  ::setpgid(0, 0);
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  // A shell starts background jobs with these ignored, and that is inherited.
  for (const int number : {SIGINT, SIGQUIT, SIGHUP, SIGPIPE}) std::signal(number, SIG_DFL);
  ::dup2(in, STDIN_FILENO);
  ::dup2(out, STDOUT_FILENO);
  ::dup2(err, STDERR_FILENO);
  ::execvp(argv[0], argv);
  std::perror(argv[0]);
  ::_exit(127);
}

}  // namespace

Command operator+(Command left, const Command& right) {
  left.insert(left.end(), right.begin(), right.end());
  return left;
}

void wait_until(const std::function<bool()>& condition, std::string_view what, Nanos limit) {
  const Nanos deadline = now() + limit;
  while (!condition()) {
    if (now() > deadline) throw std::runtime_error("timed out waiting for " + std::string{what});
    ::usleep(5000);
  }
}

std::ostream& operator<<(std::ostream& stream, const Outcome& outcome) {
  return stream << "status " << outcome.status << "\nstdout:\n"
                << outcome.out << "stderr:\n"
                << outcome.err;
}

Child::Child(const Command& command)
    : name_(command.at(0)), out_(capture_file()), err_(capture_file()) {
  std::vector<char*> argv;
  argv.reserve(command.size() + 1);
  for (const auto& word : command) argv.push_back(const_cast<char*>(word.c_str()));
  argv.push_back(nullptr);

  int ends[2];  // Sockets, because a write to a dead child's pipe would raise SIGPIPE.
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) throw_errno("socketpair");
  in_ = Fd{ends[0]};
  const Fd their_end{ends[1]};

  const pid_t pid = ::fork();
  if (pid < 0) throw_errno("cannot start", name_);
  if (pid == 0) become(argv.data(), their_end.get(), out_.get(), err_.get());
  ::setpgid(pid, pid);
  pid_ = static_cast<Pid>(pid);
}

Child::Child(Child&& other) noexcept
    : name_(std::move(other.name_)),
      pid_(std::exchange(other.pid_, Pid{})),
      in_(std::move(other.in_)),
      out_(std::move(other.out_)),
      err_(std::move(other.err_)) {}

Child::~Child() {
  if (pid_ == Pid{}) return;
  ::kill(-system_pid(pid_), SIGKILL);
  ::kill(system_pid(pid_), SIGKILL);  // It may have left its group.
  // A JVM that is killed leaves it, and another user's JVM that gets the pid can't replace it.
  ::unlink(("/tmp/.java_pid" + pid_text()).c_str());
  ::waitpid(system_pid(pid_), nullptr, 0);
}

// Leaves the zombie in place, so that its pid stays ours until the destructor has used it.
std::optional<int> Child::status() const {
  siginfo_t info{};
  if (::waitid(P_PID, raw(pid_), &info, WEXITED | WNOHANG | WNOWAIT) != 0) throw_errno("waitid");
  if (info.si_pid == 0 || info.si_code == CLD_TRAPPED) return std::nullopt;
  return info.si_code == CLD_EXITED ? info.si_status : 128 + info.si_status;
}

bool Child::running() const { return !status(); }

Nanos Child::cpu_time() const {
  clockid_t clock{};
  errno = ::clock_getcpuclockid(system_pid(pid_), &clock);
  if (errno != 0) throw_errno("no CPU clock for", name_);
  return now(clock);
}

std::string Child::out() const { return captured(out_); }
std::string Child::err() const { return captured(err_); }

void Child::wait_for(const std::function<bool()>& condition, std::string_view what) const {
  const Nanos deadline = now() + kPatience;
  for (bool alive = running(); !condition(); alive = running()) {
    if (!alive || now() > deadline) {
      throw std::runtime_error(name_ + (alive ? " timed out" : " ended") + " before " +
                               std::string{what} + ":\n" + out() + err());
    }
    ::usleep(5000);
  }
}

void Child::wait_for_output(std::string_view text) const {
  wait_for([&] { return (out() + err()).find(text) != std::string::npos; },
           "printing " + std::string{text});
}

void Child::wait_for_cpu(Nanos more) const {
  const Nanos goal = cpu_time() + more;
  wait_for([&] { return cpu_time() >= goal; }, "using its CPU time");
}

void Child::send_line(std::string_view line) const {
  const std::string bytes = std::string{line} + '\n';
  if (::send(in_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL) < 0) {
    throw_errno("cannot write to", name_ + " (" + out() + err() + ")");
  }
}

std::string Child::ask(std::string_view line) const {
  const std::size_t seen = out().size();
  send_line(line);
  wait_for([&] { return out().find('\n', seen) != std::string::npos; },
           "answering \"" + std::string{line} + '"');
  return out().substr(seen);
}

void Child::signal(int number) const {
  if (::kill(system_pid(pid_), number) != 0) throw_errno("cannot signal", name_);
}

Outcome Child::wait(Nanos limit) {
  in_ = Fd{};
  wait_until([&] { return !running(); }, "the end of " + name_, limit);
  return {status().value_or(0), out(), err()};
}

Outcome run(const Command& command) { return Child{command}.wait(); }

std::string output_of(const Command& command) {
  Outcome outcome = run(command);
  if (outcome.status == 0) return std::move(outcome.out);
  throw std::runtime_error(command[0] + " ended with status " + std::to_string(outcome.status) +
                           ":\n" + outcome.out + outcome.err);
}

Child start_ready(const Command& command) {
  Child child{command};
  child.wait_for_output("ready\n");
  return child;
}

bool on_path(const std::string& program) {
  return run({"sh", "-c", "command -v \"$0\"", program}).status == 0;
}

}  // namespace jvmbpf::test
