#include "base/served_mappings.h"

#include <absl/container/flat_hash_set.h>
#include <absl/strings/str_split.h>

#include <atomic>
#include <cerrno>
#include <cinttypes>
#include <cstdio>
#include <string>

#include "base/file.h"
#include "base/found_file.h"
#include "base/stand_in.h"

namespace jvmbpf {
namespace {

std::atomic<MappingCounter> mapping_counter = nullptr;

// False also if it can't tell.
bool maps_no_served_file(Pid pid) {
  const auto maps = read_file(proc_path(pid, "maps"));
  if (!maps || maps->empty()) return false;
  absl::flat_hash_set<std::pair<unsigned, std::uint64_t>> seen;
  for (const auto line : absl::StrSplit(*maps, '\n')) {
    std::uint64_t start = 0, end = 0, inode = 0;
    unsigned major = 0, minor = 0;
    if (std::sscanf(std::string{line}.c_str(), "%" SCNx64 "-%" SCNx64 " %*s %*x %x:%x %" SCNu64,
                    &start, &end, &major, &minor, &inode) != 5 ||
        major != 0 || minor == 0 || !seen.emplace(minor, inode).second) {
      continue;  // No file, one on a disk, or one that we know.
    }
    if (device_has_a_server(major, minor)) return false;
    const auto file = FoundFile::at(map_file_path(pid, VirtAddr{start}, VirtAddr{end}));
    if (file ? file->has_a_server() : file.error().code() != EINVAL) return false;
  }
  return true;
}

}  // namespace

void use_mapping_counter(MappingCounter counter) { mapping_counter = counter; }

bool ServedMappingCheck::maps_none() {
  const MappingCounter counter = mapping_counter;
  if (counter == nullptr) return false;
  if (none_at_count_ && none_at_count_ == counter(pid_)) return true;
  if (--reads_until_look_ != 0) return false;
  const auto count = counter(pid_);
  const bool had_none = none_at_count_.has_value();
  none_at_count_ = count && maps_no_served_file(pid_) ? count : std::nullopt;
  // A look can fail because a mapping has just gone, but one that fails again will seldom pass.
  constexpr std::uint64_t kLongerAfterFailure = 16;
  reads_until_look_ = kReadsPerLook * (none_at_count_ || had_none ? 1 : kLongerAfterFailure);
  return false;
}

}  // namespace jvmbpf
