#include "userspace/watch/watch_directory.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <filesystem>

#include "base/clock.h"
#include "base/file.h"
#include "base/output_file.h"
#include "userspace/formats/history_reader.h"

namespace jvmbpf {
namespace {

// Files that someone else deleted are noticed this late. Listing thousands is not free.
constexpr Nanos kScanInterval = 600 * kSecond;
// Deleting frees nothing under a snapshot, or on a disk that is past what we may use. The history
// must not go for that, so only this much more than is needed goes at a time, and not often.
constexpr std::uint64_t kSpareBytes = 256 << 10;
constexpr int kMostDeletionsAtATime = 16;
constexpr Nanos kPauseAfterVainDeletions = 600 * kSecond;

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
  const std::string chunk = (open_bytes_ == 0 ? header_ : "") + std::string{bytes};
  auto written = write_chunk(chunk);
  std::uint64_t freed = 0;
  for (int files = 0; !written && written.error().is_disk_full(); ++files) {
    if (finished_.empty() || now() < next_deletion_) break;
    if (freed >= chunk.size() + (files < kMostDeletionsAtATime ? kSpareBytes : 0)) {
      next_deletion_ = now() + kPauseAfterVainDeletions;
      break;
    }
    freed += delete_oldest();
    written = write_chunk(chunk);
  }
  if (!written) return written;
  next_deletion_ = 0;
  // Or whatever filled the disk takes the rest, and each block that we write costs another file.
  if (freed > chunk.size()) {
    ::fallocate(open_file_.get(), FALLOC_FL_KEEP_SIZE, static_cast<off_t>(open_bytes_),
                static_cast<off_t>(freed - chunk.size()));
  }
  return {};
}

// Gives the size of the file, or 0 if it stays.
std::uint64_t WatchDirectory::delete_oldest() {
  const Finished oldest = std::move(finished_.front());
  finished_.pop_front();
  finished_bytes_ -= oldest.bytes;
  if (::unlinkat(directory_.get(), oldest.file.name.c_str(), 0) != 0) return 0;
  ++deleted_for_room_;
  return oldest.bytes;
}

std::uint64_t WatchDirectory::room() const {
  struct statvfs disk {};
  if (::fstatvfs(directory_.get(), &disk) != 0 || disk.f_blocks == 0) return retention_.max_bytes;
  // The blocks that are kept for root are ours too, if we are root.
  const std::uint64_t blocks = ::geteuid() == 0 ? disk.f_bfree : disk.f_bavail;
  return std::min(retention_.max_bytes, bytes() + blocks * disk.f_frsize);
}

Result<void> WatchDirectory::write_chunk(std::string_view bytes) {
  if (!open_file_) {
    open_file_ = Fd{::openat(directory_.get(), open_.name.c_str(),
                             O_WRONLY | O_APPEND | O_CREAT | O_EXCL | O_CLOEXEC, 0600)};
    if (!open_file_) return Error::from_errno("cannot write in", path_);
    give_to_sudo_caller(open_file_);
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
  const Fd file = std::exchange(open_file_, {});
  if (!file) return false;
  const std::uint64_t bytes = std::exchange(open_bytes_, 0);
  // Gives back the room that was held for it.
  [[maybe_unused]] const int cut = ::ftruncate(file.get(), static_cast<off_t>(bytes));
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
