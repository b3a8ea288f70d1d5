#include "base/output_file.h"

#include <absl/strings/numbers.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <filesystem>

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
    : OutputFile(std::move(other.fd_), std::move(other.path_),
                 std::exchange(other.temporary_, {})) {}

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

Result<void> OutputFile::write(std::string_view bytes) {
  if (const auto written = write_all(fd_.get(), bytes); !written) {
    errno = written.error().code();
    return explain_write_error(Error::from_errno("cannot write", path_));
  }
  return {};
}

Result<void> OutputFile::commit() {
  if (temporary_.empty()) return {};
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
  const std::string old = path_ + ".old";
  if (!temporary_.empty() && std::rename(path_.c_str(), old.c_str()) != 0 && errno != ENOENT) {
    return explain_write_error(Error::from_errno("cannot keep the earlier file as", old));
  }
  return commit();
}

}  // namespace jvmbpf
