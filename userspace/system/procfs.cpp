#include "userspace/system/procfs.h"

#include <absl/strings/str_split.h>
#include <dirent.h>
#include <fcntl.h>
#include <sys/syscall.h>

#include <charconv>
#include <csignal>
#include <memory>

#include "base/careful_io.h"
#include "base/file.h"

namespace jvmbpf {
namespace {

// Removes the text up to the next `delimiter`, and any run of delimiters after it.
std::string_view take_field(std::string_view& text, char delimiter) {
  const std::string_view field = text.substr(0, text.find(delimiter));
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(delimiter, field.size())));
  return field;
}

std::uint64_t to_number(std::string_view digits, int base) {
  std::uint64_t value = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), value, base);
  return value;
}

}  // namespace

std::string_view without_deleted_suffix(std::string_view path) {
  constexpr std::string_view kDeleted = " (deleted)";
  if (path.ends_with(kDeleted)) path.remove_suffix(kDeleted.size());
  return path;
}

MapsLine take_maps_line(std::string_view& maps) {
  std::string_view rest = take_field(maps, '\n');
  MapsLine line;
  line.begin = to_number(take_field(rest, '-'), 16);
  line.end = to_number(take_field(rest, ' '), 16);
  line.access = take_field(rest, ' ');
  line.offset = to_number(take_field(rest, ' '), 16);
  line.device = to_number(take_field(rest, ':'), 16) << 32;
  line.device |= to_number(take_field(rest, ' '), 16);
  line.inode = to_number(take_field(rest, ' '), 10);
  line.path = rest;
  return line;
}

std::vector<MappedRange> parse_executable_maps(std::string_view maps) {
  std::vector<MappedRange> ranges;
  while (!maps.empty()) {
    const MapsLine line = take_maps_line(maps);
    if (!line.has('x')) continue;
    ranges.push_back({VirtAddr{line.begin}, VirtAddr{line.end}, FileOffset{line.offset}, line.inode,
                      std::string{without_deleted_suffix(line.path)}});
  }
  return ranges;
}

Result<std::vector<MappedRange>> read_executable_maps(Pid task) {
  TRY_VALUE(maps, read_file(proc_path(task, "maps")));
  return parse_executable_maps(maps);
}

std::vector<Pid> all_pids() {
  std::vector<Pid> pids;
  const std::unique_ptr<DIR, DeleteWith<::closedir>> proc{::opendir("/proc")};
  while (const dirent* entry = proc ? ::readdir(proc.get()) : nullptr) {
    if (const auto pid = to_number(entry->d_name, 10); pid != 0) {
      pids.push_back(static_cast<Pid>(pid));
    }
  }
  return pids;
}

Result<Fd> open_pidfd(Pid pid) {
  Fd handle{static_cast<int>(::syscall(SYS_pidfd_open, raw(pid), 0))};
  if (!handle) return Error::from_errno("cannot open process", std::to_string(raw(pid)));
  return handle;
}

std::vector<std::string> read_command_line(Pid pid) {
  auto words = read_file(proc_path(pid, "cmdline"));
  if (!words || words->empty()) return {};
  if (words->back() == '\0') words->pop_back();
  return absl::StrSplit(*words, absl::ByChar('\0'));
}

std::string read_program_path(Pid pid) {
  const auto target = read_link_carefully(AT_FDCWD, proc_path(pid, "exe"));
  return target ? std::string{without_deleted_suffix(*target)} : "";
}

std::optional<std::string> read_program_name(Pid pid) {
  constexpr std::size_t kLongestComm = 15;
  auto name = read_file(proc_path(pid, "comm"));
  if (!name || name->empty()) return std::nullopt;
  name->pop_back();
  // In "kworker/0:1-events", the queue is only the one that this worker served last.
  if (name->starts_with("kworker/"))
    return name->substr(0, name->find_first_of("-+", name->find(':')));
  if (name->size() != kLongestComm) return *name;
  const std::string path = read_program_path(pid);
  const std::string_view file = base_name(path);
  return file.starts_with(*name) ? std::string{file} : *name;
}

bool is_ending(Pid pid) {
  const auto status = read_file(proc_path(pid, "status"));
  if (!status || read_command_line(pid).empty()) return true;
  const std::uint64_t pending = number_after(*status, "ShdPnd:", 16).value_or(0);
  return ((pending >> (SIGKILL - 1)) & 1) != 0;
}

std::optional<std::uint64_t> number_after(std::string_view text, std::string_view key, int base) {
  while (!text.empty()) {
    std::string_view line = take_field(text, '\n');
    if (!line.starts_with(key)) continue;
    line.remove_prefix(std::min(line.size(), line.find_first_not_of(" \t", key.size())));
    return to_number(line, base);
  }
  return std::nullopt;
}

}  // namespace jvmbpf
