#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "base/fd.h"
#include "base/result.h"

namespace jvmbpf {

struct Owner {
  uid_t uid;
  gid_t gid;
};

// Who ran sudo, if that is how we became root.
std::optional<Owner> sudo_caller();

// A file that takes its name only on commit(), so that a failure destroys nothing. Until then it is
// a temporary file beside `path`, removed on destruction. Under sudo it belongs to the caller.
// A `path` that leads to a device or a pipe, such as /dev/stdout, is written directly.
class OutputFile {
 public:
  static Result<OutputFile> create(const std::string& path, mode_t mode = 0666);
  // For a recording, with mode 0600. While this object lives, another claim of the name fails with
  // EBUSY, and no other OutputFile replaces the file.
  static Result<OutputFile> claim(const std::string& path);
  OutputFile(OutputFile&& other) noexcept;
  OutputFile& operator=(OutputFile&&) = delete;
  ~OutputFile();

  Result<void> write(std::string_view bytes);

  // Gives the file its name. Writing may go on afterwards.
  Result<void> commit();
  // As commit(), and an earlier file of that name becomes PATH.old.
  Result<void> commit_keeping_old();

 private:
  OutputFile(Fd fd, std::string path, std::string temporary);

  Fd fd_;
  Fd name_lock_;
  std::string path_;
  std::string temporary_;  // Empty once there is nothing to rename.
};

}  // namespace jvmbpf
