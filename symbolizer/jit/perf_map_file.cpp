#include "symbolizer/jit/perf_map_file.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <cerrno>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/file.h"

namespace jvmbpf {
namespace {

std::string path_of_handle(const Fd& handle) {
  return "/proc/self/fd/" + std::to_string(handle.get());
}

// The last number on a line of /proc/PID/status: the innermost pid, or the uid that owns new files.
std::optional<std::uint32_t> last_status_number(const std::string& status, const std::string& key) {
  const std::size_t line = status.find("\n" + key + ":");
  if (line == std::string::npos) return std::nullopt;
  const std::size_t end = status.find('\n', line + 1);
  const std::size_t start = status.rfind('\t', end);
  std::uint32_t number = 0;
  if (!absl::SimpleAtoi(status.substr(start, end - start), &number)) return std::nullopt;
  return number;
}

// In seconds since 1970, or 0.
time_t start_time_in_stat(const std::string& stat) {
  constexpr std::size_t kFieldsAfterName = 20;
  const std::vector<std::string> fields = absl::StrSplit(stat.substr(stat.rfind(')') + 1), ' ');
  std::int64_t ticks = 0;
  if (fields.size() <= kFieldsAfterName || !absl::SimpleAtoi(fields[kFieldsAfterName], &ticks)) {
    return 0;
  }
  return (now(CLOCK_REALTIME) - now(CLOCK_BOOTTIME)) / kSecond + ticks / ::sysconf(_SC_CLK_TCK);
}

}  // namespace

Result<Fd> open_perf_map_file(const Fd& process_root, Pid inner_pid, uid_t owner) {
  const std::string path = "/tmp/perf-" + std::to_string(raw(inner_pid)) + ".map";
  // Unlike open_in_root(), this refuses a link: it could show us a file that only root may read.
  open_how how{.flags = O_PATH | O_NOFOLLOW | O_CLOEXEC,
               .mode = 0,
               .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
  const Fd handle{static_cast<int>(
      ::syscall(SYS_openat2, process_root.get(), path.c_str(), &how, sizeof(how)))};
  struct stat status {};
  if (!handle || ::fstat(handle.get(), &status) != 0) return Error::from_errno("cannot open", path);
  if (!S_ISREG(status.st_mode) || status.st_nlink > 1) {
    return Error{path + " is a link or a special file", EINVAL};
  }
  if (status.st_uid != owner && status.st_uid != 0) {
    return Error{path + " belongs to another user than the process", EPERM};
  }
  return open_regular(path_of_handle(handle));
}

Result<Fd> open_perf_map_file(const Fd& proc_directory) {
  const std::string process = path_of_handle(proc_directory);
  TRY_VALUE(status, read_file(process + "/status"));
  const auto inner_pid = last_status_number(status, "NSpid");
  const auto owner = last_status_number(status, "Uid");
  if (!inner_pid || !owner) return Error{"the process has ended", ESRCH};
  TRY_VALUE(root, open_directory(process + "/root"));
  TRY_VALUE(file, open_perf_map_file(root, Pid{*inner_pid}, *owner));
  TRY_VALUE(process_stat, read_file(process + "/stat"));
  struct stat written {};
  if (::fstat(file.get(), &written) == 0 &&
      written.st_mtime + 1 < start_time_in_stat(process_stat)) {
    return Error{"the perf map is older than the process", ENOENT};
  }
  return std::move(file);
}

}  // namespace jvmbpf
