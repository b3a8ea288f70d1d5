#include "base/file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <array>
#include <cerrno>

#include "base/careful_io.h"
#include "base/found_file.h"

namespace jvmbpf {
namespace {

bool is_of_a_process(std::string_view path) {
  constexpr std::string_view kProc = "/proc/";
  return path.starts_with(kProc) && path.find_first_of("0123456789") == kProc.size();
}

// The other entries take no lock that the process can hold.
bool can_wait_for_a_process(std::string_view path) {
  return is_of_a_process(path) &&
         (path.ends_with("/maps") || path.ends_with("/cmdline") || path.ends_with("/environ") ||
          path.ends_with("/stat") || path.ends_with("/root"));
}

Result<Fd> open_with(const std::string& path, int flags) {
  Fd fd{::open(path.c_str(), flags | O_CLOEXEC)};
  if (!fd) return Error::from_errno("cannot open", path);
  return fd;
}

}  // namespace

std::string proc_path(Pid pid, std::string_view entry) {
  return "/proc/" + std::to_string(raw(pid)) + "/" + std::string{entry};
}

std::string map_file_path(Pid pid, VirtAddr start, VirtAddr end) {
  return proc_path(pid, fmt::format("map_files/{:x}-{:x}", raw(start), raw(end)));
}

std::string_view base_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

void raise_descriptor_limit() {
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

Result<Fd> open_read_only(const std::string& path) { return open_with(path, O_RDONLY); }

Result<Fd> open_directory(const std::string& path) {
  if (can_wait_for_a_process(path)) return open_carefully(AT_FDCWD, path, O_PATH | O_DIRECTORY);
  return open_with(path, O_PATH | O_DIRECTORY);
}

Result<Fd> open_in_root(const Fd& root, const std::string& path) {
  TRY_VALUE(found, FoundFile::in_root(root, path));
  return found.open();
}

Result<Fd> open_regular(const std::string& path) {
  if (is_of_a_process(path)) {
    TRY_VALUE(found, FoundFile::at(path));
    return found.open();
  }
  // An O_PATH handle has not touched the file yet, so its type can be checked first.
  TRY_VALUE(handle, open_with(path, O_PATH));
  struct stat status {};
  if (::fstat(handle.get(), &status) != 0) return Error::from_errno("cannot examine", path);
  if (!S_ISREG(status.st_mode)) return Error{path + " is not a regular file", EINVAL};
  const std::string link = "/proc/self/fd/" + std::to_string(handle.get());
  Fd fd{::open(link.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC)};  // Never waits for a lease.
  if (!fd) return Error::from_errno("cannot open", path);
  return fd;
}

Result<std::string> read_all(const Fd& fd, std::size_t limit) {
  std::string bytes;
  std::array<char, 16384> buffer;
  for (;;) {
    const ssize_t count = ::read(fd.get(), buffer.data(), buffer.size());
    if (count == 0) return bytes;
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return Error::from_errno("cannot read");
    bytes.append(buffer.data(), static_cast<std::size_t>(count));
    if (bytes.size() > limit) {
      return Error{"longer than the limit of " + std::to_string(limit) + " bytes", EFBIG};
    }
  }
}

Result<std::string> read_file(const std::string& path, std::size_t limit) {
  if (can_wait_for_a_process(path)) return read_file_carefully(AT_FDCWD, path, limit);
  TRY_VALUE(fd, open_read_only(path));
  auto bytes = read_all(fd, limit);
  if (!bytes) return bytes.error().with_context(path);
  return bytes;
}

std::string read_at(const Fd& fd, std::uint64_t offset, std::size_t size) {
  std::string bytes(size, '\0');
  const ssize_t count = ::pread(fd.get(), bytes.data(), size, static_cast<off_t>(offset));
  bytes.resize(static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
  return bytes;
}

Result<void> write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(fd, bytes.data(), bytes.size());
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return Error::from_errno("cannot write");
    bytes.remove_prefix(static_cast<std::size_t>(count));
  }
  return {};
}

}  // namespace jvmbpf
