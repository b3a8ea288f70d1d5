#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "base/fd.h"
#include "base/result.h"
#include "base/types.h"

namespace jvmbpf {

constexpr std::size_t kDefaultReadLimit = std::size_t{64} << 20;

// "/proc/PID/ENTRY".
std::string proc_path(Pid pid, std::string_view entry);
// The link to the file that is mapped at exactly this range, even if it was deleted.
std::string map_file_path(Pid pid, VirtAddr start, VirtAddr end);

std::string_view base_name(std::string_view path);

void raise_descriptor_limit();

Result<Fd> open_read_only(const std::string& path);

// Opens a directory as a handle for open_in_root().
Result<Fd> open_directory(const std::string& path);

// For paths that another user controls. Resolves `path` as if `root` were "/", so no link leads out
// of a container, and opens only a regular file, so no FIFO or device can block or react.
Result<Fd> open_in_root(const Fd& root, const std::string& path);

// Follows a link of our own choosing, such as /proc/PID/map_files/RANGE, to a regular file only.
Result<Fd> open_regular(const std::string& path);

// Reads to the end. More than `limit` bytes is an error.
Result<std::string> read_all(const Fd& fd, std::size_t limit = kDefaultReadLimit);
Result<std::string> read_file(const std::string& path, std::size_t limit = kDefaultReadLimit);

// Fewer bytes at the end of the file, and none on failure.
std::string read_at(const Fd& fd, std::uint64_t offset, std::size_t size);

Result<void> write_all(int fd, std::string_view bytes);

}  // namespace jvmbpf
