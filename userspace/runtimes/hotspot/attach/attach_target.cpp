#include "userspace/runtimes/hotspot/attach/attach_target.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <dirent.h>
#include <fcntl.h>
#include <sys/syscall.h>

#include <csignal>
#include <memory>
#include <vector>

#include "base/careful_io.h"
#include "base/file.h"
#include "base/found_file.h"

namespace jvmbpf {
namespace {

Result<std::string> read_below(const Fd& proc, const std::string& entry) {
  return read_file_carefully(proc.get(), entry, kDefaultReadLimit);
}

// The words after "KEY:" in /proc/PID/status.
std::vector<std::string> status_words(const std::string& status, const std::string& key) {
  const std::size_t line = status.find("\n" + key + ":");
  if (line == std::string::npos) return {};
  const std::size_t begin = line + key.size() + 2;
  return absl::StrSplit(status.substr(begin, status.find('\n', begin) - begin),
                        absl::ByAnyChar(" \t"), absl::SkipEmpty());
}

bool parse_effective_id(const std::string& status, const std::string& key, unsigned& id) {
  const auto words = status_words(status, key);
  return words.size() > 1 && absl::SimpleAtoi(words[1], &id);
}

Result<std::string> read_jvm_options(const Fd& proc) {
  TRY_VALUE(options, read_below(proc, "cmdline"));
  TRY_VALUE(environment, read_below(proc, "environ"));
  for (absl::string_view variable : absl::StrSplit(environment, '\0')) {
    for (const char* name : {"JAVA_TOOL_OPTIONS=", "JDK_JAVA_OPTIONS=", "_JAVA_OPTIONS="}) {
      if (!absl::ConsumePrefix(&variable, name)) continue;
      for (const char letter : variable) options += letter == ' ' ? '\0' : letter;
      options += '\0';
    }
  }
  return options;
}

// `depth` counts files named by files: an @file can name an options file, and that a flags file.
Result<bool> text_disables_attach(const AttachTarget& target, const std::string& text, int depth,
                                  int& files_left) {
  if (text.find("+DisableAttachMechanism") != std::string::npos) return true;
  using std::string_literals::operator""s;
  const std::string separators = depth == 0 ? "\0\t\n\"'"s : " \t\r\n\"'"s;
  for (absl::string_view word : absl::StrSplit(text, absl::ByAnyChar(separators))) {
    const bool names_file = absl::ConsumePrefix(&word, "-XX:VMOptionsFile=") ||
                            absl::ConsumePrefix(&word, "-XX:Flags=") ||
                            (depth == 0 && absl::ConsumePrefix(&word, "@"));
    if (!names_file) continue;
    if (--files_left < 0) return Error{"its options name too many files"};
    const std::string name{word};
    const std::string path = name.starts_with('/') ? name : target.working_directory + "/" + name;
    TRY_VALUE(file, FoundFile::in_root(target.root, path));
    TRY_VALUE(contents, file.read(std::size_t{4} << 20));
    TRY_VALUE(disables, text_disables_attach(target, contents, depth + 1, files_left));
    if (disables) return true;
  }
  return false;
}

void read_thread_names(const AttachTarget& target, SignalReadiness& readiness) {
  const std::unique_ptr<DIR, DeleteWith<::closedir>> tasks{
      ::fdopendir(::openat(target.proc.get(), "task", O_RDONLY | O_DIRECTORY | O_CLOEXEC))};
  if (!tasks) return;
  while (const dirent* task = ::readdir(tasks.get())) {
    if (task->d_name[0] == '.') continue;
    const auto name = read_below(target.proc, std::string{"task/"} + task->d_name + "/comm");
    if (!name) continue;
    readiness.has_dispatcher |= *name == "Signal Dispatch\n" || *name == "Signal ..atcher\n";
    readiness.has_listener |= *name == "Attach Listener\n";
    readiness.names_threads |= *name == "VM Thread\n";
  }
}

}  // namespace

Result<AttachTarget> AttachTarget::open(Pid pid) {
  AttachTarget target{.pid = pid};
  // Opened first: if the pid is reused from here on, signals go nowhere.
  target.pidfd = Fd{static_cast<int>(::syscall(SYS_pidfd_open, raw(pid), 0))};
  if (!target.pidfd) return Error::from_errno("cannot find the process");
  TRY_VALUE(proc, open_directory(proc_path(pid, "")));
  TRY_VALUE(root, open_directory(proc_path(pid, "root")));
  TRY_VALUE(maps, read_below(proc, "maps"));
  if (maps.find("/libjvm.so") == std::string::npos || maps.find("/libj9vm") != std::string::npos) {
    return Error{"it is not a HotSpot JVM"};
  }
  TRY_VALUE(status, read_below(proc, "status"));
  const auto pids = status_words(status, "NSpid");
  if (pids.empty() || !parse_effective_id(status, "Uid", target.uid) ||
      !parse_effective_id(status, "Gid", target.gid)) {
    return Error{"cannot understand " + proc_path(pid, "status")};
  }
  TRY_VALUE(options, read_jvm_options(proc));
  if (auto directory = read_link_carefully(proc.get(), "cwd")) {
    target.working_directory = std::move(*directory);
  }
  target.inner_pid = pids.back();
  target.options = std::move(options);
  target.proc = std::move(proc);
  target.root = std::move(root);
  return target;
}

SignalReadiness read_signal_readiness(const AttachTarget& target) {
  const auto status = read_below(target.proc, "status");
  if (!status) return {};
  const auto state = status_words(*status, "State");
  const auto caught = status_words(*status, "SigCgt");
  std::uint64_t signals = 0;
  if (state.empty() || caught.empty() || !absl::SimpleHexAtoi(caught[0], &signals)) return {};
  SignalReadiness readiness{.alive = state[0] != "Z" && state[0] != "X",
                            .stopped = state[0] == "T" || state[0] == "t",
                            .catches_quit = ((signals >> (SIGQUIT - 1)) & 1) != 0};
  read_thread_names(target, readiness);
  return readiness;
}

Result<bool> options_disable_attach(const AttachTarget& target) {
  int files_left = 16;
  return text_disables_attach(target, target.options, 0, files_left);
}

}  // namespace jvmbpf
