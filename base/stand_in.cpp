#include "base/stand_in.h"

#include <dirent.h>
#include <fmt/core.h>
#include <linux/capability.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "base/clock.h"
#include "base/descriptors.h"
#include "base/file.h"
#include "base/own_cost.h"
#include "base/thread_work.h"

namespace jvmbpf {
namespace {

// Each hang halves the patience, so that many cost little more than one.
constexpr Nanos kFullPatience = 500 * kMillisecond;
constexpr Nanos kLeastPatience = 20 * kMillisecond;
constexpr Nanos kPatienceReturnsAfter = 60 * kSecond;
constexpr Nanos kLeaveSuspectAloneFor = 10 * kSecond;
constexpr std::size_t kMaxHungStandIns = 256;
constexpr std::ptrdiff_t kMaxHangsOfAProcess = 3;
constexpr Nanos kLongestUsualErrand = kMillisecond;
constexpr unsigned kLongestErrandSeconds = 20;  // Ends one that we exit without waiting for.

const pid_t kProcessWithStandIns = ::getpid();

// It has a folder for each disk and for each mount that needs a server, in any namespace.
constexpr const char* kBackingDevices = "/sys/devices/virtual/bdi";

bool lists_a_served_file_system() {
  const std::unique_ptr<DIR, DeleteWith<::closedir>> devices{::opendir(kBackingDevices)};
  if (!devices) return true;
  while (const dirent* entry = ::readdir(devices.get())) {
    const std::string_view name = entry->d_name;  // FUSE and NFS have the major number 0.
    if (name.starts_with("0:") || name.starts_with("cifs-") || name.starts_with("ceph-")) {
      return true;
    }
  }
  return false;
}

// Asked before every read, so a mount can't slip in between two.
bool has_seen_a_served_file_system() {
  // Mounting one, and opening and mapping a file of it, takes several trips to its server.
  constexpr Nanos kQuickerThanAMount = 20 * kMicrosecond;
  thread_local Nanos asked_at = 0;
  static const int devices = ::open(kBackingDevices, O_PATH | O_CLOEXEC);
  static std::atomic<nlink_t> count_when_listed = 0;
  static std::atomic<bool> seen = false;
  const Nanos time = now();
  if (seen || time < asked_at + kQuickerThanAMount) return seen;
  asked_at = time;
  struct stat status {};
  if (::fstat(devices, &status) == 0 && status.st_nlink == count_when_listed) return seen;
  if (lists_a_served_file_system()) {
    seen = true;
  } else {
    count_when_listed = status.st_nlink;
  }
  return seen;
}

// Otherwise the processes are our own user's, and Yama may let only their parent read them.
bool may_read_other_users() {
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3, .pid = 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  return ::syscall(SYS_capget, &header, sets.data()) == 0 &&
         (sets[0].effective & CAP_TO_MASK(CAP_SYS_PTRACE)) != 0;
}

// A request or a reply. `size` bytes follow, and a descriptor may come with it.
struct ErrandHeader {
  Errand errand = nullptr;
  std::uint64_t position = 0;
  std::uint64_t amount = 0;
  std::uint64_t size = 0;
  std::int32_t failed = 0;
  std::int32_t error_code = 0;
};

bool send_errand_message(const Fd& socket, ErrandHeader header, const std::string& bytes, int fd) {
  header.size = bytes.size();
  std::array<iovec, 2> parts{
      {{&header, sizeof(header)}, {const_cast<char*>(bytes.data()), bytes.size()}}};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr message{.msg_iov = parts.data(), .msg_iovlen = parts.size()};
  if (fd >= 0) {
    message.msg_control = control.data();
    message.msg_controllen = control.size();
    cmsghdr* rights = CMSG_FIRSTHDR(&message);
    rights->cmsg_len = CMSG_LEN(sizeof(int));
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(rights), &fd, sizeof(fd));
  }
  return ::sendmsg(socket.get(), &message, MSG_NOSIGNAL) ==
         static_cast<ssize_t>(sizeof(header) + bytes.size());
}

std::optional<ErrandOutput> receive_errand_message(const Fd& socket, ErrandHeader& header) {
  iovec part{&header, sizeof(header)};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr message{.msg_iov = &part,
                 .msg_iovlen = 1,
                 .msg_control = control.data(),
                 .msg_controllen = control.size()};
  if (::recvmsg(socket.get(), &message, MSG_CMSG_CLOEXEC) != sizeof(header)) return std::nullopt;
  ErrandOutput body{.bytes = std::string(header.size, '\0')};
  if (const cmsghdr* rights = CMSG_FIRSTHDR(&message)) {
    int fd = -1;
    std::memcpy(&fd, CMSG_DATA(rights), sizeof(fd));
    body.fd = Fd{fd};
  }
  if (header.size != 0 && ::recv(socket.get(), body.bytes.data(), header.size, MSG_WAITALL) !=
                              static_cast<ssize_t>(header.size)) {
    return std::nullopt;
  }
  return body;
}

// The alarm is off only while it sleeps for a request, so nothing else can go on for ever.
[[noreturn]] void serve_errands(const Fd& socket) noexcept {
  sigset_t all;
  ::sigfillset(&all);
  ::sigdelset(&all, SIGALRM);
  ::sigprocmask(SIG_SETMASK, &all, nullptr);
  ::signal(SIGALRM, SIG_DFL);
  ::alarm(kLongestErrandSeconds);
  close_all_descriptors_but({socket.get()});
  ::prctl(PR_SET_NAME, "jvmbpf-reads");
  for (;;) {
    ::alarm(0);
    pollfd next{socket.get(), POLLIN, 0};
    ::poll(&next, 1, -1);
    ::alarm(kLongestErrandSeconds);
    ErrandHeader request;
    auto body = receive_errand_message(socket, request);
    if (!body) break;
    const auto output = request.errand({body->fd ? body->fd.get() : AT_FDCWD,
                                        std::move(body->bytes), request.position, request.amount});
    const bool sent =
        output ? send_errand_message(socket, {}, output->bytes, output->fd.get())
               : send_errand_message(socket, {.failed = 1, .error_code = output.error().code()},
                                     output.error().message(), -1);
    if (!sent) break;
  }
  ::_exit(0);
}

// It exits when its socket closes.
struct StandIn {
  pid_t pid = 0;
  Fd socket;

  static Result<StandIn> start() {
    std::array<int, 2> ends{};
    if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
      return Error::from_errno("cannot start a process to read from");
    }
    Fd ours{ends[0]};
    const Fd theirs{ends[1]};
    const pid_t pid = ::fork();
    if (pid < 0) return Error::from_errno("cannot start a process to read from");
    if (pid == 0) serve_errands(theirs);
    helper_has_started(pid);
    return StandIn{pid, std::move(ours)};
  }

  [[nodiscard]] bool is_runnable() const {
    const auto status = read_file(proc_path(static_cast<Pid>(pid), "status"));
    return status && status->find("\nState:\tR") != std::string::npos;
  }

  // Waiting for a CPU hardly counts, so a busy machine is not taken for a hang.
  [[nodiscard]] bool answers_within(Nanos patience) const {
    constexpr Nanos kStep = 10 * kMillisecond;
    for (pollfd reply{socket.get(), POLLIN, 0}; patience > 0;) {
      if (::poll(&reply, 1, kStep / kMillisecond) > 0) return true;
      patience -= is_runnable() ? kStep / 20 : kStep;
    }
    return false;
  }
};

class StandInPool {
 public:
  Result<ErrandOutput> run(Errand errand, const ErrandInput& input, const std::string& suspect) {
    std::unique_lock lock{mutex_};
    forget_ended_hangs();
    if (is_barred(suspect)) return hang_error();
    if (idle_.empty()) {
      TRY_VALUE(started, StandIn::start());
      idle_.push_back(std::move(started));
    }
    StandIn stand_in = std::move(idle_.back());
    idle_.pop_back();
    const Nanos patience = patience_;
    lock.unlock();

    const Nanos start = now();
    ErrandHeader header{errand, input.position, input.amount};
    auto reply = send_errand_message(stand_in.socket, header, input.text, input.fd) &&
                         stand_in.answers_within(patience)
                     ? receive_errand_message(stand_in.socket, header)
                     : std::nullopt;
    thread_work.time_waited += std::max<Nanos>(now() - start - kLongestUsualErrand, 0);
    lock.lock();
    if (!reply) {
      abandon(stand_in.pid, suspect);
      return hang_error();
    }
    idle_.push_back(std::move(stand_in));
    if (header.failed != 0) return Error{std::move(reply->bytes), header.error_code};
    return std::move(*reply);
  }

  std::atomic<std::uint64_t> hangs = 0;

 private:
  struct Hang {
    pid_t pid;
    Nanos look_again;
    Pid process;  // That it worked for.
  };

  static Error hang_error() {
    ++thread_work.timeouts;
    return Error{"its file system does not answer", ETIMEDOUT};
  }

  // A process has paths without end, so one that keeps hanging us is a suspect itself.
  [[nodiscard]] bool is_barred(const std::string& suspect) const {
    const auto is_its_hang = [](const auto& hang) {
      return hang.second.process == thread_work.process;
    };
    return hung_.contains(suspect) || hung_.size() >= kMaxHungStandIns ||
           (thread_work.process != Pid{} &&
            std::ranges::count_if(hung_, is_its_hang) >= kMaxHangsOfAProcess);
  }

  void abandon(pid_t pid, const std::string& suspect) {
    helper_has_ended(pid);
    ::kill(pid, SIGKILL);
    last_hang_ = now();
    hung_.emplace(suspect, Hang{pid, last_hang_ + kLeaveSuspectAloneFor, thread_work.process});
    patience_ = std::max(patience_ / 2, kLeastPatience);
    ++hangs;
  }

  void forget_ended_hangs() {
    const Nanos time = now();
    if (time > last_hang_ + kPatienceReturnsAfter) patience_ = kFullPatience;
    for (auto next = hung_.begin(); next != hung_.end();) {
      const auto entry = next++;
      Hang& hang = entry->second;
      if (time < hang.look_again) continue;
      hang.look_again = time + kSecond;
      if (::waitpid(hang.pid, nullptr, WNOHANG) != 0) hung_.erase(entry);
    }
  }

  std::mutex mutex_;
  std::vector<StandIn> idle_;
  std::multimap<std::string, Hang> hung_;
  Nanos patience_ = kFullPatience;
  Nanos last_hang_ = 0;
};

// Never destroyed, since detached threads use it.
StandInPool& stand_in_pool() {
  static auto* const pool = new StandInPool;
  return *pool;
}

std::string name_of_suspect(const ErrandInput& input, Suspect suspect) {
  struct statx file {};  // From the kernel's cache, with no question to a server.
  if (input.fd >= 0) ::statx(input.fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO, &file);
  const std::string device = fmt::format("{}:{}", file.stx_dev_major, file.stx_dev_minor);
  if (suspect == Suspect::kFileSystem) return device;
  return fmt::format("{}:{}:{}", device, file.stx_ino, input.text);
}

}  // namespace

// A child of ours has closed the pool's sockets, and may have changed its user.
bool needs_stand_ins() {
  static const bool is_privileged = may_read_other_users();
  return is_privileged && has_seen_a_served_file_system() && ::getpid() == kProcessWithStandIns;
}

bool device_has_a_server(unsigned major, unsigned minor) {
  const std::string path =
      fmt::format("{}/{}:{}{}", kBackingDevices, major, minor, major != 0 ? "-fuseblk" : "");
  return ::access(path.c_str(), F_OK) == 0;
}

Result<ErrandOutput> run_errand(Errand errand, const ErrandInput& input, Suspect suspect) {
  if (!needs_stand_ins()) return errand(input);
  return stand_in_pool().run(errand, input, name_of_suspect(input, suspect));
}

std::uint64_t hung_errands() { return stand_in_pool().hangs; }

}  // namespace jvmbpf
