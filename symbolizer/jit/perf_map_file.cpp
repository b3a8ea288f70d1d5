#include "symbolizer/jit/perf_map_file.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <string>
#include <vector>

#include "base/careful_io.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/found_file.h"

namespace jvmbpf {
namespace {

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
  // A link or a bind mount could show us a file that only root may read.
  const auto found = FoundFile::in_root(process_root, path, FoundFile::LastLink::kRefuse);
  if (found ? found->status().st_nlink > 1 : found.error().code() == EINVAL) {
    return Error{path + " is a link or a special file", EINVAL};
  }
  TRY(found);
  const struct stat& status = found->status();
  if (status.st_uid != owner && (status.st_uid != 0 || (status.st_mode & S_IROTH) == 0)) {
    return Error{path + " belongs to another user than the process", EPERM};
  }
  return found->open();
}

Result<Fd> open_perf_map_file(const Fd& proc_directory) {
  const int process = proc_directory.get();
  TRY_VALUE(status, read_file_carefully(process, "status", kDefaultReadLimit));
  const auto inner_pid = last_status_number(status, "NSpid");
  const auto owner = last_status_number(status, "Uid");
  if (!inner_pid || !owner) return Error{"the process has ended", ESRCH};
  TRY_VALUE(root, open_carefully(process, "root", O_PATH | O_DIRECTORY));
  TRY_VALUE(file, open_perf_map_file(root, Pid{*inner_pid}, *owner));
  TRY_VALUE(process_stat, read_file_carefully(process, "stat", kDefaultReadLimit));
  struct stat written {};
  if (::fstat(file.get(), &written) == 0 &&
      written.st_mtime + 1 < start_time_in_stat(process_stat)) {
    return Error{"the perf map is older than the process", ENOENT};
  }
  return std::move(file);
}

}  // namespace jvmbpf
