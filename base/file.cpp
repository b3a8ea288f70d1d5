#include "base/file.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <array>
#include <cerrno>

namespace jvmbpf {
namespace {

Result<Fd> open_with(const std::string& path, int flags) {
  Fd fd{::open(path.c_str(), flags | O_CLOEXEC)};
  if (!fd) return Error::from_errno("cannot open", path);
  return fd;
}

// An O_PATH handle has not touched the file yet, so its type can be checked first.
Result<Fd> reopen_if_regular(const Fd& handle, const std::string& path) {
  struct stat status {};
  if (::fstat(handle.get(), &status) != 0) return Error::from_errno("cannot examine", path);
  if (!S_ISREG(status.st_mode)) return Error{path + " is not a regular file", EINVAL};
  const std::string link = "/proc/self/fd/" + std::to_string(handle.get());
  Fd fd{::open(link.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC)};  // Never waits for a lease.
  if (!fd) return Error::from_errno("cannot open", path);
  return fd;
}

}  // namespace

std::string proc_path(Pid pid, std::string_view entry) {
  return "/proc/" + std::to_string(raw(pid)) + "/" + std::string{entry};
}

Result<Fd> open_read_only(const std::string& path) { return open_with(path, O_RDONLY); }

Result<Fd> open_directory(const std::string& path) { return open_with(path, O_PATH | O_DIRECTORY); }

Result<Fd> open_in_root(const Fd& root, const std::string& path) {
  open_how how{
      .flags = O_PATH | O_CLOEXEC, .mode = 0, .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
  const Fd handle{
      static_cast<int>(::syscall(SYS_openat2, root.get(), path.c_str(), &how, sizeof(how)))};
  if (!handle) return Error::from_errno("cannot open", path);
  return reopen_if_regular(handle, path);
}

Result<Fd> open_regular(const std::string& path) {
  TRY_VALUE(handle, open_with(path, O_PATH));
  return reopen_if_regular(handle, path);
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
  TRY_VALUE(fd, open_read_only(path));
  auto bytes = read_all(fd, limit);
  if (!bytes) return bytes.error().with_context(path);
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
