#include "userspace/watch/watch_directory.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>

#include "base/clock.h"
#include "base/file.h"
#include "base/output_file.h"
#include "userspace/profile/history_reader.h"

namespace jvmbpf {
namespace {

// Files that someone else deleted are noticed this late. Listing thousands is not free.
constexpr Nanos kScanInterval = 600 * kSecond;

void give_to_sudo_caller(const Fd& file) {
  if (const auto caller = sudo_caller()) {
    // Some file systems have no owners.
    [[maybe_unused]] const int changed = ::fchown(file.get(), caller->uid, caller->gid);
  }
}

}  // namespace

Result<WatchDirectory> WatchDirectory::open(const std::string& path, Retention retention) {
  std::error_code error;
  const bool is_new = std::filesystem::create_directories(path, error);
  Fd handle{::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC | (is_new ? O_NOFOLLOW : 0))};
  if (error) errno = error.value();
  if (!handle || ::faccessat(handle.get(), ".", W_OK, AT_EACCESS) != 0) {
    return Error::from_errno("cannot write in", path).with_hint("choose another --dir");
  }
  if (is_new) {
    ::fchmod(handle.get(), 0700);
    give_to_sudo_caller(handle);
  }
  if (::flock(handle.get(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) return Error::from_errno("cannot lock", path);
    return Error{"another `jvmbpf watch` is writing in " + path}.with_hint(
        "stop it, or choose another --dir");
  }
  WatchDirectory directory{path, std::move(handle), retention};
  TRY(directory.finish_leftovers());
  TRY(directory.scan());
  return directory;
}

std::string WatchDirectory::path_by_handle() const {
  return "/proc/self/fd/" + std::to_string(directory_.get());
}

Result<HistoryFile> WatchDirectory::give_length(const HistoryFile& file, Nanos length) {
  HistoryFile finished = HistoryFile::named_for(file.start, length);
  const int at = directory_.get();
  if (::renameat(at, file.name.c_str(), at, finished.name.c_str()) == 0) return finished;
  return Error::from_errno("cannot rename", path_ + "/" + file.name);
}

Result<void> WatchDirectory::finish_leftovers() {
  TRY_VALUE(files, list_history(path_by_handle()));
  for (const HistoryFile& file : files) {
    if (file.length) continue;
    const auto length = read_length(path_by_handle() + "/" + file.name);
    // With no length it is never read, and leaves with its age.
    TRY(give_length(file, length ? *length : 0));
  }
  return {};
}

Result<void> WatchDirectory::scan() {
  next_scan_ = now() + kScanInterval;
  TRY_VALUE(files, list_history(path_by_handle()));
  finished_.clear();
  finished_bytes_ = 0;
  for (HistoryFile& file : files) {
    struct stat status {};
    if ((open_file_ && file.name == open_.name) ||
        ::fstatat(directory_.get(), file.name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) {
      continue;
    }
    finished_.push_back({std::move(file), static_cast<std::uint64_t>(status.st_size)});
    finished_bytes_ += finished_.back().bytes;
  }
  return {};
}

void WatchDirectory::begin_file(Nanos unix_time) {
  open_ = HistoryFile::named_for(unix_time, std::nullopt);
  header_.clear();
}

Result<void> WatchDirectory::append(std::string_view bytes) {
  if (header_.empty()) {
    header_ = bytes;
    return {};
  }
  std::string first;
  if (!open_file_) {
    open_file_ = Fd{::openat(directory_.get(), open_.name.c_str(),
                             O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)};
    if (!open_file_) return Error::from_errno("cannot write in", path_);
    give_to_sudo_caller(open_file_);
    first = header_ + std::string{bytes};
    bytes = first;
  }
  if (const auto written = write_all(open_file_.get(), bytes); !written) {
    // If this fails too, readers stop at the part.
    [[maybe_unused]] const int cut = ::ftruncate(open_file_.get(), static_cast<off_t>(open_bytes_));
    errno = written.error().code();
    return Error::from_errno("cannot write in", path_);
  }
  open_bytes_ += bytes.size();
  return {};
}

Result<bool> WatchDirectory::end_file(Nanos length) {
  if (!std::exchange(open_file_, {})) return false;
  const std::uint64_t bytes = std::exchange(open_bytes_, 0);
  if (bytes == 0) {
    ::unlinkat(directory_.get(), open_.name.c_str(), 0);
    return false;
  }
  const auto finished = give_length(open_, length);
  finished_.push_back({finished ? *finished : open_, bytes});
  finished_bytes_ += bytes;
  TRY(finished);
  return true;
}

Result<void> WatchDirectory::prune(Nanos unix_time) {
  if (now() >= next_scan_) TRY(scan());
  Result<void> status;
  for (auto oldest = finished_.begin(); oldest != finished_.end();) {
    const auto& [file, size] = *oldest;
    const bool is_old = unix_time - (file.start + file.length.value_or(0)) > retention_.keep;
    const bool fits = bytes() <= retention_.max_bytes;
    if (fits && !is_old) break;
    if (fits && file.start < retention_.spared_before) {
      ++oldest;
      continue;
    }
    if (::unlinkat(directory_.get(), file.name.c_str(), 0) != 0 && errno != ENOENT) {
      status = Error::from_errno("cannot delete", path_ + "/" + file.name);
    }
    finished_bytes_ -= size;
    oldest = finished_.erase(oldest);
  }
  return status;
}

}  // namespace jvmbpf
