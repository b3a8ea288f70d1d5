#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "base/result.h"

struct gzFile_s;

namespace jvmbpf {

// A file or standard input, a block at a time, unpacked if it is gzipped.
class InputFile {
 public:
  // `-` is standard input.
  static Result<InputFile> open(const std::string& path);

  // The first block, which next_block() will still give.
  std::string_view head();
  // Empty at the end, and after a fault.
  std::string_view next_block();

  // Fails if the rest could not be read.
  [[nodiscard]] const Result<void>& status() const { return status_; }
  // Whether gzip's stream ended early or was damaged, so that the last block ends anywhere.
  [[nodiscard]] bool is_broken() const { return is_broken_; }

 private:
  struct Close {
    void operator()(gzFile_s* file) const;
  };
  explicit InputFile(gzFile_s* file) : file_(file) {}

  std::unique_ptr<gzFile_s, Close> file_;
  std::string block_;
  bool has_unread_block_ = false, is_broken_ = false;
  std::uint64_t bytes_ = 0;
  Result<void> status_;
};

}  // namespace jvmbpf
