#include "base/host_program.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <csignal>

#include "base/file.h"
#include "base/own_cost.h"
#include "base/thread_work.h"

namespace jvmbpf {
namespace {

// `files` become the descriptors from 0 on, and none of them is among those.
[[gnu::noinline]] pid_t spawn(char* const* arguments, const std::vector<Fd>& files) {
  sigset_t all, before;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, &before);
  // posix_spawn can't tie the child's life to ours, and fork would copy the recorder's page tables.
  // NOLINTBEGIN(*vfork,*Vfork)
  const pid_t pid = ::vfork();
  if (pid == 0) {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (std::size_t i = 0; i < files.size(); ++i) ::dup2(files[i].get(), static_cast<int>(i));
    ::execvp(arguments[0], arguments);
    ::_exit(kProgramNotFound);
  }
  // NOLINTEND(*vfork,*Vfork)
  ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return pid;
}

Result<void> pass_output(const Fd& output, const HostProgram& program) {
  std::string piece(64 << 10, '\0');
  while (!program.give_up || !program.give_up()) {
    pollfd readable{output.get(), POLLIN, 0};
    if (::poll(&readable, 1, 100) <= 0) continue;
    const ssize_t size = ::read(output.get(), piece.data(), piece.size());
    if (size == 0) return {};
    if (size > 0 && program.take_output) {
      TRY(program.take_output({piece.data(), static_cast<std::size_t>(size)}));
    }
  }
  return Error{"it was given up"};
}

}  // namespace

Result<int> run_host_program(const HostProgram& program) {
  std::vector<std::string> words = program.words;
  std::vector<char*> arguments(words.size() + 1);
  for (std::size_t i = 0; i < words.size(); ++i) arguments[i] = words[i].data();

  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return Error::from_errno("cannot run", words.front());
  const Fd output{ends[0]};
  std::vector<Fd> files;
  {
    const Fd written{ends[1]};
    const Fd nothing{::open("/dev/null", O_RDWR | O_CLOEXEC)};
    std::vector<int> wanted{nothing.get(), written.get(), nothing.get()};
    wanted.insert(wanted.end(), program.files.begin(), program.files.end());
    for (const int each : wanted) {
      files.emplace_back(::fcntl(each, F_DUPFD_CLOEXEC, static_cast<int>(wanted.size())));
      if (!files.back()) return Error::from_errno("cannot run", words.front());
    }
  }
  const pid_t pid = spawn(arguments.data(), files);
  if (pid < 0) return Error::from_errno("cannot run", words.front());
  files.clear();

  const auto passed = pass_output(output, program);
  if (!passed) ::kill(pid, SIGKILL);
  int status = 0;
  rusage used{};
  if (TEMP_FAILURE_RETRY(::wait4(pid, &status, 0, &used)) < 0) {
    return Error::from_errno("cannot wait for", words.front());
  }
  for (const timeval& each : {used.ru_utime, used.ru_stime}) {
    const Nanos time = each.tv_sec * kSecond + each.tv_usec * kMicrosecond;
    add_helper_cpu_time(time);
    thread_work.cpu_time_of_programs += time;
  }
  if (!passed) return passed.error();
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

Result<std::string> output_of_host_program(std::vector<std::string> words) {
  const std::string name = words.front();
  std::string output;
  TRY_VALUE(status, run_host_program({.words = std::move(words),
                                      .take_output = [&](std::string_view piece) -> Result<void> {
                                        output += piece;
                                        return {};
                                      }}));
  if (status == 0) return output;
  return Error{name + (status == kProgramNotFound ? " is not installed" : " failed")};
}

Result<Fd> memory_file(std::string_view contents) {
  Fd file{::memfd_create("jvmbpf", MFD_CLOEXEC)};
  if (!file) return Error::from_errno("cannot create a file in memory");
  TRY(write_all(file.get(), contents));
  return file;
}

}  // namespace jvmbpf
