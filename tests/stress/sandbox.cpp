#include "tests/stress/sandbox.h"

#include <fmt/core.h>
#include <spawn.h>
#include <sys/wait.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <vector>

#include "tests/support/must.h"
#include "tests/support/paths.h"
#include "tests/support/temp_dir.h"

namespace jvmbpf::stress {
namespace {

constexpr const char* kSandboxMark = "JVMBPF_STRESS_SANDBOX";

// Unlike a Child, it prints as it goes. Ctrl-C ends it alone, so that the caller can tidy up.
int run_on_terminal(const test::Command& command) {
  std::vector<char*> argv;
  for (const std::string& word : command) argv.push_back(const_cast<char*>(word.c_str()));
  argv.push_back(nullptr);
  pid_t pid = 0;
  errno = ::posix_spawnp(&pid, argv[0], nullptr, nullptr, argv.data(), environ);
  if (errno != 0) test::throw_errno("cannot start", command[0]);
  std::signal(SIGINT, SIG_IGN);
  int status = 0;
  ::waitpid(pid, &status, 0);
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

}  // namespace

bool is_in_sandbox() { return std::getenv(kSandboxMark) != nullptr; }

int run_in_sandbox(const std::string& program, const test::Command& arguments) {
  namespace fs = std::filesystem;
  using test::operator+;
  const test::TempDir folder;
  fs::copy(program, folder / "jvmbpf");
  fs::copy(fs::read_symlink("/proc/self/exe"), folder / "stress");
  fs::copy(test::workloads_dir(), folder / "workloads", fs::copy_options::recursive);
  test::output_of({"chmod", "-R", "a+rX", folder.path()});
  test::output_of({"mkdir", "-m", "1777", folder / "jvm", folder / "recordings"});

  test::Command command{"bwrap", "--unshare-pid", "--unshare-net", "--die-with-parent"};
  command = command + test::Command{"--cap-add", "ALL", "--ro-bind", "/", "/", "--proc", "/proc"} +
            test::Command{"--dev", "/dev", "--bind", folder.path(), "/mnt", "--chdir", "/mnt/jvm"} +
            test::Command{"--setenv", kSandboxMark, "1", "--setenv", "DEBUGINFOD_URLS", ""};
  for (const char* path : kTemporaryFolders) {
    command = command + test::Command{"--perms", "1777", "--tmpfs", path};
  }
  const int status = run_on_terminal(command + test::Command{"/mnt/stress"} + arguments);
  for (const auto& file : fs::directory_iterator{folder / "jvm"}) {
    if (!file.path().filename().string().starts_with("hs_err")) continue;
    fs::copy(file, ".", fs::copy_options::overwrite_existing);
    fmt::print("See {}\n", file.path().filename().string());
  }
  return status;
}

}  // namespace jvmbpf::stress
