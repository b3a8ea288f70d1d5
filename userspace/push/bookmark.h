#pragma once

#include <string>

#include "base/fd.h"
#include "userspace/formats/history.h"

namespace jvmbpf {

// How far the uploads to one receiver have got: all files that began before `file` are done.
struct UploadPosition {
  HistoryFile file;          // Without a length it is no file, and only marks a time.
  std::size_t requests = 0;  // Those of `file` that are done.

  static UploadPosition at_time(Nanos unix_time) { return {HistoryFile::named_for(unix_time, {})}; }
};

// Keeps an UploadPosition in a file of the `watch` directory.
class Bookmark {
 public:
  static Result<Bookmark> open(const Fd& directory, const std::string& name);

  // Nothing if the file is new or damaged.
  [[nodiscard]] std::optional<UploadPosition> read() const;
  Result<void> write(const UploadPosition& position);

 private:
  Bookmark(Fd file, std::string name) : file_(std::move(file)), name_(std::move(name)) {}

  Fd file_;
  std::string name_;
};

}  // namespace jvmbpf
