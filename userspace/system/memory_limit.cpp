#include "userspace/system/memory_limit.h"

#include <algorithm>

#include "base/file.h"
#include "userspace/system/cgroups.h"
#include "userspace/system/procfs.h"

namespace jvmbpf {
namespace {

struct MemoryFiles {
  std::string_view limit, usage;
  std::string_view inactive, active, mapped, shared;  // Keys in memory.stat.
};
constexpr MemoryFiles kMemoryFilesOfV1AndV2[] = {
    {"memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file ", "total_active_file ",
     "total_mapped_file ", "total_shmem "},
    {"memory.max", "memory.current", "inactive_file ", "active_file ", "file_mapped ", "shmem "},
};

std::uint64_t minus_or_zero(std::uint64_t a, std::uint64_t b) { return a - std::min(a, b); }

// The page cache gives way, but a program that loses the files it has mapped can hardly run.
std::uint64_t spare_page_cache(const MemoryFiles& files, std::string_view stat) {
  const auto bytes = [&](std::string_view key) { return number_after(stat, key).value_or(0); };
  const std::uint64_t mapped = minus_or_zero(bytes(files.mapped), bytes(files.shared));
  return bytes(files.inactive) + minus_or_zero(bytes(files.active), mapped);
}

std::uint64_t memory_left_in(const MemoryFiles& files, const std::string& directory,
                             std::uint64_t enough) {
  const auto text_of = [&](std::string_view file) {
    auto text = read_file(directory + '/' + std::string{file});
    return text ? *std::move(text) : std::string{};
  };
  const std::uint64_t limit = number_after(text_of(files.limit), {}).value_or(0);
  if (limit == 0) return enough;  // Absent, or "max".
  const std::uint64_t usage = number_after(text_of(files.usage), {}).value_or(0);
  if (minus_or_zero(limit, usage) >= enough) return enough;
  return minus_or_zero(limit,
                       minus_or_zero(usage, spare_page_cache(files, text_of("memory.stat"))));
}

}  // namespace

std::string memory_cgroup_of(Pid pid) {
  static const CgroupMounts mounts = CgroupMounts::read();
  return mounts.controller_directory("memory", read_memberships(pid)).value_or("");
}

std::uint64_t memory_left(std::string directory, std::uint64_t enough) {
  std::uint64_t left = enough;
  for (const std::string& each : directory_and_ancestors(std::move(directory))) {
    for (const MemoryFiles& files : kMemoryFilesOfV1AndV2) {
      left = std::min(left, memory_left_in(files, each, enough));
    }
  }
  return left;
}

std::uint64_t spare_memory(std::uint64_t enough, const std::string& directory) {
  const auto meminfo = read_file("/proc/meminfo");
  return memory_left(
      directory,
      std::min(enough, number_after(meminfo ? *meminfo : "", "MemAvailable:").value_or(0) * 1024));
}

std::optional<std::uint64_t> cgroup_number(const std::string& directory, const char* v2,
                                           const char* v1, std::string_view key) {
  auto text = read_file(directory + v2);
  if (!text) text = read_file(directory + v1);
  return text ? number_after(*text, key) : std::nullopt;
}

std::pair<std::string, std::optional<std::uint64_t>> lowest_memory_limit(
    const std::string& directory) {
  constexpr std::uint64_t kNoLimit = std::uint64_t{1} << 60;  // v1 has a huge number for none.
  std::pair<std::string, std::optional<std::uint64_t>> lowest{directory, std::nullopt};
  for (const std::string& at : directory_and_ancestors(directory)) {
    const auto limit = cgroup_number(at, "/memory.max", "/memory.limit_in_bytes").value_or(0);
    if (limit != 0 && limit < lowest.second.value_or(kNoLimit)) lowest = {at, limit};
  }
  return lowest;
}

std::optional<CgroupMemory> read_cgroup_memory(const std::string& directory) {
  const auto [at, limit] = lowest_memory_limit(directory);
  const auto usage = cgroup_number(at, "/memory.current", "/memory.usage_in_bytes");
  const auto stat = read_file(at + "/memory.stat");
  if (!usage || !stat) return std::nullopt;
  const auto bytes = [&](std::string_view key) { return number_after(*stat, key).value_or(0); };
  // Each version has only its own keys.
  const std::uint64_t cache = bytes("file ") + bytes("total_cache "),
                      anonymous = bytes("anon ") + bytes("total_rss ");
  const auto kernel_of_v1 = read_file(at + "/memory.kmem.usage_in_bytes");
  return CgroupMemory{limit, *usage, cache,
                      kernel_of_v1 ? number_after(*kernel_of_v1, {}).value_or(0)
                                   : minus_or_zero(*usage, cache + anonymous)};
}

}  // namespace jvmbpf
