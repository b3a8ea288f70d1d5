#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <vector>

#include "base/address_range.h"
#include "base/memory.h"

namespace jvmbpf {

// A line of /proc/PID/maps.
struct MemoryMapping {
  AddressRange range;
  bool is_accessible = false, is_writable = false, is_shared = false;
  std::uint64_t offset = 0, device = 0, inode = 0;
  std::string path;

  [[nodiscard]] bool is_anonymous() const { return inode == 0 && !is_shared; }
};

// A process's mappings, and which of their pages are in memory.
struct ResidentPages {
  // `pagemap` is that file of the process, opened. What is not reached by `deadline` is left out.
  static Result<ResidentPages> read(Pid pid, const Fd& pagemap, Nanos deadline);

  [[nodiscard]] bool has(AddressRange range) const;
  // Whether anonymous mappings cover it, with no gap.
  [[nodiscard]] bool is_anonymous(AddressRange range) const;
  [[nodiscard]] const MemoryMapping* mapping_at(std::uint64_t address) const;

  std::vector<MemoryMapping> mappings;
  std::vector<AddressRange> runs;  // In order, and apart.
  bool is_partial = false;
};

// The addresses at which the process has nothing now. None if that cannot be read.
std::vector<AddressRange> unmapped_ranges(Pid pid);

// Reads only what is resident, so that it brings no page in. It borrows both.
class ResidentMemory final : public Memory {
 public:
  ResidentMemory(const Memory& memory, const ResidentPages& pages, bool is_anonymous_only = false)
      : memory_(memory), pages_(pages), is_anonymous_only_(is_anonymous_only) {}
  bool read(VirtAddr address, void* out, std::size_t size) const override;

 private:
  const Memory& memory_;
  const ResidentPages& pages_;
  bool is_anonymous_only_;
};

std::uint64_t page_size();
// The first of these, which are in order and apart, that ends after `address`.
inline auto first_after(std::span<const AddressRange> ranges, std::uint64_t address) {
  return std::ranges::upper_bound(ranges, address, {}, &AddressRange::end);
}

}  // namespace jvmbpf
