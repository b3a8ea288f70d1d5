#pragma once

#include <sys/stat.h>

#include <cstddef>
#include <string>
#include <vector>

#include "base/fd.h"
#include "base/result.h"
#include "base/stand_in.h"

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
  // The same, or it is on a network file system.
  [[nodiscard]] bool has_a_server() const { return has_a_server_; }

  // Refuses a served file, since even closing one can hang.
  [[nodiscard]] Result<Fd> open() const;
  // For a served file, a copy in memory, of at most `limit` bytes.
  [[nodiscard]] Result<Fd> open_or_copy(std::size_t limit) const;
  // More than `limit` bytes is an error.
  [[nodiscard]] Result<std::string> read(std::size_t limit) const;

 private:
  static Result<FoundFile> examine(Fd handle, const std::string& path);
  [[nodiscard]] Result<ErrandOutput> run(Errand errand, std::uint64_t amount = 0) const;

  Fd handle_;
  std::string path_;
  struct stat status_ {};
  bool is_served_ = false;
  bool has_a_server_ = false;
  bool is_on_a_disk_ = false;  // So nothing needs a stand-in.
};

// The first names in a folder that another user controls, with the same care.
std::vector<std::string> list_folder_in_root(const Fd& root, const std::string& path,
                                             std::size_t most);

}  // namespace jvmbpf
