#include "userspace/push/bookmark.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <cstdio>

namespace jvmbpf {
namespace {

// One line of a fixed length is overwritten in place, which works on a full disk too.
constexpr std::size_t kBookmarkSize = 80;

}  // namespace

Result<Bookmark> Bookmark::open(const Fd& directory, const std::string& name) {
  Fd file{::openat(directory.get(), name.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600)};
  if (!file) return Error::from_errno("cannot open the directory's", name);
  return Bookmark{std::move(file), name};
}

std::optional<UploadPosition> Bookmark::read() const {
  char line[kBookmarkSize + 1] = {};
  char name[kBookmarkSize + 1] = {};
  std::size_t requests = 0;
  if (::pread(file_.get(), line, kBookmarkSize, 0) <= 0 ||
      std::sscanf(line, "%80s %zu", name, &requests) != 2) {
    return std::nullopt;
  }
  const auto file = HistoryFile::parse(name);
  if (!file) return std::nullopt;
  return UploadPosition{*file, requests};
}

Result<void> Bookmark::write(const UploadPosition& position) {
  std::string line = fmt::format("{} {}", position.file.name, position.requests);
  line.resize(kBookmarkSize, ' ');
  line.back() = '\n';
  if (::pwrite(file_.get(), line.data(), line.size(), 0) == std::ssize(line)) return {};
  return Error::from_errno("cannot write the directory's", name_);
}

}  // namespace jvmbpf
