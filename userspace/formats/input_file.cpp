#include "userspace/formats/input_file.h"

#include <fcntl.h>
#include <zlib.h>

#include <algorithm>

#include "base/fd.h"

namespace jvmbpf {

void InputFile::Close::operator()(gzFile_s* file) const { gzclose(file); }

Result<InputFile> InputFile::open(const std::string& path) {
  Fd fd{path == "-" ? ::dup(STDIN_FILENO) : ::open(path.c_str(), O_RDONLY | O_CLOEXEC)};
  gzFile file = fd ? gzdopen(fd.get(), "r") : nullptr;
  if (file == nullptr) return Error::from_errno("cannot open", path);
  fd.release();
  return InputFile{file};
}

std::string_view InputFile::head() {
  next_block();  // Once it has been read, this gives it again.
  has_unread_block_ = true;
  return block_;
}

std::string_view InputFile::next_block() {
  constexpr std::size_t kBlockSize = std::size_t{1} << 18;
  // A call that meets damage gives nothing, so each asks for little.
  constexpr unsigned kStep = 1 << 14;
  constexpr std::uint64_t kAlwaysAllowed = std::uint64_t{64} << 20, kMostGrowth = 500;
  if (std::exchange(has_unread_block_, false)) return block_;
  block_.resize(status_ && !is_broken_ ? kBlockSize : 0);
  std::size_t size = 0;
  for (int got = kStep; got == kStep && size < block_.size(); size += std::max(got, 0))
    got = gzread(file_.get(), &block_[size], kStep);
  block_.resize(size);
  bytes_ += size;

  int fault = Z_OK;
  gzerror(file_.get(), &fault);
  if (fault == Z_ERRNO && status_) status_ = Error::from_errno("reading failed");
  is_broken_ = fault != Z_OK && fault != Z_ERRNO;
  const std::int64_t packed = gzoffset(file_.get());  // A pipe has none.
  if (packed >= 0 && bytes_ > kAlwaysAllowed + kMostGrowth * packed) {
    status_ = Error{"it unpacks to over 500 times its size"}.with_hint(
        "if you trust it, unpack it with gunzip first");
  }
  return block_;
}

}  // namespace jvmbpf
