#pragma once

#include <sys/stat.h>

#include <cstddef>
#include <string>

#include "base/fd.h"
#include "base/result.h"

namespace jvmbpf {

// A regular file that another user controls, found but not yet opened. So no FIFO or device has
// blocked or reacted. Nothing here hangs on a file system that does not answer.
class FoundFile {
 public:
  enum class LastLink { kFollow, kRefuse };

  // Resolves `path` as if `root` were "/", so no link leads out of a container.
  static Result<FoundFile> in_root(const Fd& root, const std::string& path,
                                   LastLink link = LastLink::kFollow);
  // Follows a link of our own choosing, such as /proc/PID/map_files/RANGE.
  static Result<FoundFile> at(const std::string& path);

  [[nodiscard]] const struct stat& status() const { return status_; }
  // It is on FUSE, or may be. Its server decides what status() says, and when a read returns.
  [[nodiscard]] bool is_served() const { return is_served_; }

  // Refuses a served file, since even closing one can hang.
  [[nodiscard]] Result<Fd> open() const;
  // For a served file, a copy in memory, of at most `limit` bytes.
  [[nodiscard]] Result<Fd> open_or_copy(std::size_t limit) const;
  // More than `limit` bytes is an error.
  [[nodiscard]] Result<std::string> read(std::size_t limit) const;

 private:
  static Result<FoundFile> examine(Fd handle, const std::string& path);

  Fd handle_;
  std::string path_;
  struct stat status_ {};
  bool is_served_ = false;
};

}  // namespace jvmbpf
