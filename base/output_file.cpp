#include "base/output_file.h"

#include <absl/strings/numbers.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <random>
#include <thread>

#include "base/clock.h"
#include "base/file.h"

namespace jvmbpf {
namespace {

Error explain_write_error(const Error& error) {
  return error.with_hint(error.is_disk_full() ? "free some space, or choose another file with -o"
                                              : "choose another file with -o");
}

// Whoever else can write in the folder could lead us to a disk, or to a FIFO of theirs.
bool is_our_own_way_to_a_device(const std::string& path) {
  const auto is_ours = [caller = sudo_caller()](const struct stat& file) {
    return file.st_uid == 0 || file.st_uid == ::geteuid() || (caller && file.st_uid == caller->uid);
  };
  struct stat entry {};
  struct stat target {};
  return ::lstat(path.c_str(), &entry) == 0 && ::stat(path.c_str(), &target) == 0 &&
         !S_ISREG(target.st_mode) && (is_ours(entry) || S_ISCHR(entry.st_mode));
}

Error in_use(const std::string& path) {
  return Error{"another jvmbpf is writing " + path, EBUSY}.with_hint(
      "wait until it ends, or choose another file with -o");
}

// Locks of an open file go with it, even on SIGKILL. Where there are none, nothing is refused.
void set_lock(const Fd& file, struct flock range) { ::fcntl(file.get(), F_OFD_SETLK, &range); }

std::optional<struct flock> lock_in_the_way(const Fd& file, struct flock range) {
  if (::fcntl(file.get(), F_OFD_GETLK, &range) != 0 || range.l_type == F_UNLCK) return std::nullopt;
  return range;
}

// A recorder holds a write lock on its file, which other machines see too, and no reader can fake.
Result<void> check_not_in_use(const std::string& path) {
  struct stat entry {};
  if (::lstat(path.c_str(), &entry) != 0 || !S_ISREG(entry.st_mode)) return {};
  const auto file = open_regular(path);
  if (file && lock_in_the_way(*file, {.l_type = F_RDLCK})) return in_use(path);
  return {};
}

// FNV-1a, which unlike std::hash is the same in every build.
off_t lock_offset_of(std::string_view name) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char byte : name) hash = (hash ^ static_cast<std::uint8_t>(byte)) * 0x100000001b3;
  return static_cast<off_t>(hash >> 2);
}

// Until sampling starts there is no file to lock, and a lock file would outlast a kill. So a name
// is one locked byte of its folder. A folder takes only shared locks: each rival sets its own, then
// looks for another, and steps back for a random time in case they came together.
Result<Fd> lock_name(const std::filesystem::path& path) {
  constexpr int kAttempts = 12;
  Fd folder{::open((path.parent_path() / ".").c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
  const auto byte = [offset = lock_offset_of(path.filename().native())](short type) {
    const struct flock range {
      .l_type = type, .l_start = offset, .l_len = 1
    };
    return range;
  };
  std::random_device random;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    set_lock(folder, byte(F_RDLCK));
    const auto rival = lock_in_the_way(folder, byte(F_WRLCK));
    if (!rival || rival->l_len != 1) return folder;  // A wider lock is some other program's.
    set_lock(folder, byte(F_UNLCK));
    std::this_thread::sleep_for(std::chrono::microseconds{random() % 20'000});
  }
  return in_use(path);
}

}  // namespace

std::optional<Owner> sudo_caller() {
  const char* uid = std::getenv("SUDO_UID");
  const char* gid = std::getenv("SUDO_GID");
  Owner owner{};
  if (::geteuid() != 0 || uid == nullptr || gid == nullptr || !absl::SimpleAtoi(uid, &owner.uid) ||
      !absl::SimpleAtoi(gid, &owner.gid)) {
    return std::nullopt;
  }
  return owner;
}

OutputFile::OutputFile(Fd fd, std::string path, std::string temporary)
    : fd_(std::move(fd)), path_(std::move(path)), temporary_(std::move(temporary)) {}

OutputFile::OutputFile(OutputFile&& other) noexcept
    : fd_(std::move(other.fd_)),
      name_lock_(std::move(other.name_lock_)),
      path_(std::move(other.path_)),
      temporary_(std::exchange(other.temporary_, {})) {}

OutputFile::~OutputFile() {
  if (!temporary_.empty()) ::unlink(temporary_.c_str());
}

Result<OutputFile> OutputFile::create(const std::string& path, mode_t mode) {
  if (struct stat entry{}; ::lstat(path.c_str(), &entry) == 0 && S_ISDIR(entry.st_mode)) {
    errno = EISDIR;
    return explain_write_error(Error::from_errno("cannot write", path));
  }
  const bool names_descriptor = path.starts_with("/dev/std") || path.starts_with("/dev/fd/") ||
                                path.starts_with("/proc/self/fd/");
  if (names_descriptor || is_our_own_way_to_a_device(path)) {
    Fd fd{::open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC)};
    if (!fd) return explain_write_error(Error::from_errno("cannot write", path));
    return OutputFile{std::move(fd), path, ""};
  }
  std::string temporary = fmt::format("{}.{:x}.tmp", path, now(CLOCK_REALTIME));
  // A file with no name goes even with SIGKILL. NFS and FAT have none.
  const auto folder = std::filesystem::path{path}.parent_path() / ".";
  Fd fd{::open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode)};
  if (!fd) fd = Fd{::open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode)};
  if (!fd) return explain_write_error(Error::from_errno("cannot write", path));
  if (const auto caller = sudo_caller()) {
    // Some file systems have no owners, and the file is still worth having.
    [[maybe_unused]] const int changed = ::fchown(fd.get(), caller->uid, caller->gid);
  }
  return OutputFile{std::move(fd), path, std::move(temporary)};
}

Result<OutputFile> OutputFile::claim(const std::string& path) {
  TRY_VALUE(file, create(path, 0600));
  if (file.temporary_.empty()) return std::move(file);  // A device is for all.
  TRY_VALUE(name_lock, lock_name(path));
  TRY(check_not_in_use(path));
  TRY(check_not_in_use(path + ".old"));
  file.name_lock_ = std::move(name_lock);
  set_lock(file.fd_, {.l_type = F_WRLCK});
  return std::move(file);
}

Result<void> OutputFile::write(std::string_view bytes) {
  if (const auto written = write_all(fd_.get(), bytes); !written) {
    errno = written.error().code();
    return explain_write_error(Error::from_errno("cannot write", path_));
  }
  return {};
}

Result<void> OutputFile::commit() {
  if (temporary_.empty()) return {};
  TRY(check_not_in_use(path_));
  if (struct stat status{}; ::fstat(fd_.get(), &status) == 0 && status.st_nlink == 0) {
    const std::string nameless = fmt::format("/proc/self/fd/{}", fd_.get());
    const auto link_as = [&](const std::string& name) {
      return ::linkat(AT_FDCWD, nameless.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0;
    };
    if (link_as(path_)) {
      temporary_.clear();
      return {};
    }
    if (errno != EEXIST || !link_as(temporary_)) {
      return explain_write_error(Error::from_errno("cannot write", path_));
    }
  }
  // Network file systems report a full disk only when a descriptor is closed.
  if (::close(::fcntl(fd_.get(), F_DUPFD_CLOEXEC, 0)) != 0 ||
      std::rename(temporary_.c_str(), path_.c_str()) != 0) {
    return explain_write_error(Error::from_errno("cannot write", path_));
  }
  temporary_.clear();
  return {};
}

Result<void> OutputFile::commit_keeping_old() {
  if (temporary_.empty()) return {};
  const std::string old = path_ + ".old";
  TRY(check_not_in_use(path_));
  TRY(check_not_in_use(old));
  if (std::rename(path_.c_str(), old.c_str()) != 0 && errno != ENOENT) {
    return explain_write_error(Error::from_errno("cannot keep the earlier file as", old));
  }
  return commit();
}

}  // namespace jvmbpf
