#pragma once

// Small readers of /proc.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/fd.h"
#include "base/file.h"
#include "base/result.h"
#include "base/types.h"

namespace jvmbpf {

// Executable memory, as /proc/PID/maps or a perf event describes it.
struct MappedRange {
  VirtAddr start{};
  VirtAddr end{};
  FileOffset offset{};
  std::uint64_t inode = 0;  // 0 for memory that no file backs.
  std::string path;         // With no " (deleted)".
};

// A line of /proc/PID/maps, whose text it borrows.
struct MapsLine {
  std::uint64_t begin = 0, end = 0, offset = 0, inode = 0;
  std::uint64_t device = 0;  // Stacked file systems report it in different ways.
  std::string_view access, path;

  [[nodiscard]] bool has(char flag) const { return access.find(flag) != std::string_view::npos; }
};

// Removes the first from `maps`.
MapsLine take_maps_line(std::string_view& maps);
std::string_view without_deleted_suffix(std::string_view path);
std::vector<MappedRange> parse_executable_maps(std::string_view maps);
// `task` can be any thread of the process.
Result<std::vector<MappedRange>> read_executable_maps(Pid task);

std::vector<Pid> all_pids();
Result<Fd> open_pidfd(Pid pid);

// The command's words; none for a kernel thread or a process that has gone.
std::vector<std::string> read_command_line(Pid pid);
// As the process sees it. Empty for a kernel thread or a process that has gone.
std::string read_program_path(Pid pid);
// The kernel's name for the process, completed from its file name where 15 bytes have cut it.
std::optional<std::string> read_program_name(Pid pid);

// Whether it has gone, or has been killed: a large process takes a while to die.
bool is_ending(Pid pid);

// The number after `key` at the start of a line: "Tgid:", "throttled_usec ".
std::optional<std::uint64_t> number_after(std::string_view text, std::string_view key,
                                          int base = 10);

}  // namespace jvmbpf
