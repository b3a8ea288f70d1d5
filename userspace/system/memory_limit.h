#pragma once

#include <unistd.h>

#include <cstdint>
#include <optional>
#include <string>

#include "base/types.h"

namespace jvmbpf {

// The directory with a process's memory files, v1 or v2. Empty if it can't be seen.
std::string memory_cgroup_of(Pid pid);

// What can be added to that cgroup before it, or one above it, has a process killed. It looks no
// further than `enough`, and is cheap where there is that much.
std::uint64_t memory_left(std::string directory, std::uint64_t enough);

// The same for that cgroup and the machine together. The default is our own cgroup.
std::uint64_t spare_memory(std::uint64_t enough, const std::string& directory = memory_cgroup_of(
                                                     static_cast<Pid>(::getpid())));

struct CgroupMemory {
  std::optional<std::uint64_t> limit;
  std::uint64_t usage = 0, page_cache = 0, kernel = 0;
};
// Of the cgroup or its ancestor with the lowest limit. Nothing without the memory controller.
std::optional<CgroupMemory> read_cgroup_memory(const std::string& directory);

// The cgroup or its ancestor with the lowest limit, and that limit if any has one.
std::pair<std::string, std::optional<std::uint64_t>> lowest_memory_limit(
    const std::string& directory);
// From the file of cgroup v2, or else from that of v1.
std::optional<std::uint64_t> cgroup_number(const std::string& directory, const char* v2,
                                           const char* v1, std::string_view key = {});

}  // namespace jvmbpf
