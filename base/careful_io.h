#pragma once

// System calls on /proc that wait for a process's locks or pages, and so for its file systems.
// These fail where they would hang: see stand_in.h. `directory` may be AT_FDCWD.

#include <cstddef>
#include <cstdint>
#include <string>

#include "base/fd.h"
#include "base/result.h"
#include "base/served_mappings.h"

namespace jvmbpf {

Result<Fd> open_carefully(int directory, const std::string& path, int flags);
Result<std::string> read_file_carefully(int directory, const std::string& path, std::size_t limit);
Result<std::string> read_link_carefully(int directory, const std::string& path);

// From /proc/PID/mem. All of the bytes, or false.
bool read_memory_carefully(const Fd& memory, ServedMappingCheck& served, std::uint64_t address,
                           void* out, std::size_t size);

}  // namespace jvmbpf
