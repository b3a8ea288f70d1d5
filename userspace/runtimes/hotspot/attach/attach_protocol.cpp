#include "userspace/runtimes/hotspot/attach/attach_protocol.h"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <linux/openat2.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include <csignal>
#include <memory>
#include <thread>

#include "base/clock.h"
#include "base/file.h"
#include "jvm-agent/channel.h"
#include "userspace/runtimes/hotspot/attach/library.h"

namespace jvmbpf {
namespace {

constexpr Nanos kJvmStartLimit = 20 * kSecond;
constexpr Nanos kListenerLimit = 30 * kSecond;
constexpr timeval kReplyLimit{.tv_sec = 10};
constexpr time_t kLeftoverAgeSeconds = 120;  // Longer than any attach lasts.
constexpr std::string_view kAgentFilePrefix = ".jvmbpf-agent-";
constexpr const char* kUseAgentpath =
    "to have the agent anyway, start it with -agentpath and the file that this release's `jvmbpf "
    "agent` writes";

void pause_between_checks() { std::this_thread::sleep_for(std::chrono::milliseconds{10}); }

// A file in the JVM's view of the machine that goes when this does.
class TransientFile {
 public:
  TransientFile(Fd directory, std::string name)
      : directory_(std::move(directory)), name_(std::move(name)) {}
  TransientFile(TransientFile&&) = default;
  ~TransientFile() {
    if (directory_) ::unlinkat(directory_.get(), name_.c_str(), 0);
  }

 private:
  Fd directory_;
  std::string name_;
};

Result<Fd> open_target_directory(const AttachTarget& target, const std::string& path) {
  open_how how{.flags = O_PATH | O_DIRECTORY | O_CLOEXEC,
               .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
  Fd directory{
      static_cast<int>(::syscall(SYS_openat2, target.root.get(), path.c_str(), &how, sizeof(how)))};
  if (!directory) return Error::from_errno("cannot open its", path);
  return directory;
}

void remove_if_left_over(int directory, const char* name) {
  struct stat status {};
  if (::fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
      status.st_uid == ::geteuid() && ::time(nullptr) - status.st_mtime > kLeftoverAgeSeconds) {
    ::unlinkat(directory, name, 0);
  }
}

void sweep_agent_files(const Fd& directory) {
  const std::unique_ptr<DIR, DeleteWith<::closedir>> entries{
      ::fdopendir(::openat(directory.get(), ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC))};
  if (!entries) return;
  while (const dirent* entry = ::readdir(entries.get())) {
    if (std::string_view{entry->d_name}.starts_with(kAgentFilePrefix)) {
      remove_if_left_over(directory.get(), entry->d_name);
    }
  }
}

Result<TransientFile> place_agent_in(const AttachTarget& target, const std::string& path,
                                     const std::string& name) {
  TRY_VALUE(directory, open_target_directory(target, path));
  struct statvfs mount {};
  if (::fstatvfs(directory.get(), &mount) == 0 && (mount.f_flag & ST_NOEXEC) != 0) {
    return Error{"it is mounted noexec"};
  }
  sweep_agent_files(directory);
  TRY(create_agent_file(directory, name, 0400));
  return TransientFile{std::move(directory), name};
}

struct PlacedAgent {
  TransientFile file;
  std::string path;
};

Result<PlacedAgent> place_agent(const AttachTarget& target) {
  // The loader takes a path that it has seen before for the same library, hence the tag.
  const std::string name = fmt::format(".{}-{:x}.so", tagged_name(channel::kName), now());
  std::string tmp_failure;
  for (const std::string& directory :
       std::initializer_list<std::string>{"/tmp", "/var/tmp", "/dev/shm", "/run"}) {
    auto file = place_agent_in(target, directory, name);
    if (file) return PlacedAgent{std::move(*file), fmt::format("{}/{}", directory, name)};
    if (tmp_failure.empty()) tmp_failure = file.error().message();
  }
  return Error{fmt::format("there is no place for the agent in its /tmp ({}), nor in /var/tmp, "
                           "/dev/shm or /run",
                           tmp_failure)}
      .with_hint(kUseAgentpath);
}

// An empty Fd if nothing listens. The current directory is the JVM's /tmp.
Result<Fd> connect_to_listener(const AttachTarget& target) {
  const std::string name = ".java_pid" + target.inner_pid;
  // Connecting goes through this handle, so the socket can't become a link once it is checked.
  const Fd handle{::open(name.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC)};
  struct stat status {};
  if (!handle || ::fstat(handle.get(), &status) != 0) return Fd{};
  sockaddr_un address{.sun_family = AF_UNIX};
  fmt::format("/proc/self/fd/{}", handle.get())
      .copy(address.sun_path, sizeof(address.sun_path) - 1);
  const Error impostor{fmt::format("/tmp/{} is not its own attach socket", name)};
  if (!S_ISSOCK(status.st_mode) || status.st_uid != target.uid) return impostor;

  Fd socket{::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  for (const int option : {SO_SNDTIMEO, SO_RCVTIMEO}) {
    ::setsockopt(socket.get(), SOL_SOCKET, option, &kReplyLimit, sizeof(kReplyLimit));
  }
  if (::connect(socket.get(), reinterpret_cast<sockaddr*>(&address), sizeof(address)) != 0) {
    if (errno == ECONNREFUSED || errno == ENOENT) return Fd{};
    return Error::from_errno("cannot connect to its attach socket");
  }
  ucred peer{};
  socklen_t size = sizeof(peer);
  ::getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size);
  if (Pid{static_cast<std::uint32_t>(peer.pid)} != target.pid) return impostor;
  return socket;
}

Error explain_unready(const SignalReadiness& state) {
  if (state.stopped) return Error{"it is stopped"};
  if (state.has_listener) {
    return Error{"its attach socket has been removed from /tmp"}.with_hint(kUseAgentpath);
  }
  return Error{"it has no attach socket and no handler for the signal that asks for one"}.with_hint(
      kUseAgentpath);
}

// How long a JVM in this state must have looked ready. It installs the handler just after it starts
// the dispatcher; and one whose threads have no names may be old, or only just starting.
std::optional<Nanos> settling_time(const SignalReadiness& state) {
  if (state.stopped || state.has_listener || !state.catches_quit) return std::nullopt;
  if (state.has_dispatcher) return 50 * kMillisecond;
  if (!state.names_threads) return 3 * kSecond;
  return std::nullopt;
}

// SIGQUIT means "listen" only while the trigger file exists and nothing listens yet. At any other
// time it means "print a thread dump". So it is sent once, and the file stays until it has worked.
Result<Fd> signal_and_connect(const AttachTarget& target) {
  TRY_VALUE(already, connect_to_listener(target));  // Another tool may have been quicker.
  if (already) return std::move(already);
  if (::syscall(SYS_pidfd_send_signal, target.pidfd.get(), SIGQUIT, nullptr, 0) != 0) {
    return Error::from_errno("cannot signal it");
  }
  for (const Nanos deadline = now() + kListenerLimit; now() < deadline; pause_between_checks()) {
    TRY_VALUE(socket, connect_to_listener(target));
    if (socket) return std::move(socket);
    if (::syscall(SYS_pidfd_send_signal, target.pidfd.get(), 0, nullptr, 0) != 0) {
      return Error{"it has exited", ESRCH};
    }
  }
  return Error{"it did not open its attach socket in time"};
}

Result<void> require_attach_enabled(const AttachTarget& target, std::optional<bool> disabled) {
  const Result<bool> answer = disabled ? *disabled : options_disable_attach(target);
  if (!answer) return answer.error().with_context("cannot tell whether it allows attaching");
  if (*answer) return Error{"it runs with -XX:+DisableAttachMechanism"}.with_hint(kUseAgentpath);
  return {};
}

Result<Fd> reach_listener(const AttachTarget& target, const std::function<bool()>& wanted) {
  const std::string trigger = ".attach_pid" + target.inner_pid;
  const Nanos deadline = now() + kJvmStartLimit;
  for (Nanos ready_since = now(); wanted(); pause_between_checks()) {
    TRY_VALUE(socket, connect_to_listener(target));
    if (socket) return std::move(socket);
    const SignalReadiness state = read_signal_readiness(target);
    if (!state.alive) return Error{"it has exited", ESRCH};
    const auto settling = settling_time(state);
    if (!settling) ready_since = now();
    if (now() > deadline) {
      return settling ? Error{"/tmp/" + trigger + " is in the way"} : explain_unready(state);
    }
    if (!settling || now() - ready_since < *settling) continue;

    remove_if_left_over(AT_FDCWD, trigger.c_str());
    if (!Fd{::open(trigger.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)}) {
      if (errno == EEXIST) continue;  // Another tool is attaching.
      return Error::from_errno("attaching needs to write to its /tmp").with_hint(kUseAgentpath);
    }
    const TransientFile remove_trigger{Fd{::open(".", O_PATH | O_CLOEXEC)}, trigger};
    return signal_and_connect(target);
  }
  return Error{"the recording ended first", ECANCELED};
}

Result<void> enter_attach_directory(const AttachTarget& target,
                                    std::optional<bool> attach_disabled) {
  TRY(require_attach_enabled(target, attach_disabled));
  TRY_VALUE(tmp, open_target_directory(target, "/tmp"));
  if (::fchdir(tmp.get()) != 0) return Error::from_errno("cannot enter its /tmp");
  struct statvfs mount {};
  if (::fstatvfs(tmp.get(), &mount) == 0 && (mount.f_flag & ST_RDONLY) != 0) {
    return Error{"its /tmp is read-only, so it cannot open an attach socket"}.with_hint(
        kUseAgentpath);
  }
  return {};
}

}  // namespace

Result<std::string> request_agent_load(const AttachTarget& target,
                                       std::optional<bool> attach_disabled,
                                       const std::function<bool()>& wanted) {
  TRY(enter_attach_directory(target, attach_disabled));
  TRY_VALUE(agent, place_agent(target));
  TRY_VALUE(socket, reach_listener(target, wanted));
  if (!wanted()) return Error{"the recording ended first", ECANCELED};

  // The protocol's version, the command, and always three arguments.
  TRY(write_all(socket.get(), fmt::format("1{0}load{0}{1}{0}true{0}{0}", '\0', agent.path)));
  auto reply = read_all(socket, 4096);
  if (!reply && reply.error().code() == EAGAIN) return Error{"it did not answer in time"};
  return reply;
}

Result<std::string> request_histogram(const AttachTarget& target,
                                      std::optional<bool> attach_disabled,
                                      const std::function<bool()>& wanted) {
  TRY(enter_attach_directory(target, attach_disabled));
  TRY_VALUE(socket, reach_listener(target, wanted));
  constexpr timeval kHeapWalkLimit{.tv_sec = 40};
  ::setsockopt(socket.get(), SOL_SOCKET, SO_RCVTIMEO, &kHeapWalkLimit, sizeof(kHeapWalkLimit));
  // "-live" would add a full collection.
  TRY(write_all(socket.get(), fmt::format("1{0}inspectheap{0}-all{0}{0}{0}", '\0')));
  auto reply = read_all(socket, kLongestAttachReply);
  if (!reply && reply.error().code() == EAGAIN) return Error{"it did not answer in time"};
  return reply;
}

}  // namespace jvmbpf
