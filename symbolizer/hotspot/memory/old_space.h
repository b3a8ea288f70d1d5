#pragma once

#include <optional>
#include <vector>

#include "symbolizer/hotspot/vm_structs.h"

namespace jvmbpf {

// The part of a heap whose objects stay in place in a young collection.
class OldSpace {
 public:
  // Nothing under a collector that moves any object at any time. Both borrow `memory`.
  static std::optional<OldSpace> of(const VmStructs& vm, const Memory& memory);
  // All of the heap of such a collector, while the JVM is paused.
  static OldSpace of_paused(const VmStructs& vm, const Memory& memory);

  [[nodiscard]] AddressRange heap() const { return heap_; }
  // `address` must be in the heap.
  [[nodiscard]] bool contains(std::uint64_t address) const {
    return is_old_.empty() ? range_.contains(address)
                           : is_old_[(address - heap_.begin) >> region_shift_] != 0;
  }
  [[nodiscard]] std::uint64_t start_of_region(std::uint64_t index) const {
    return heap_.begin + (index << region_shift_);
  }
  // After a collection. Gives the ranges that have been emptied or compacted since last time.
  std::vector<AddressRange> refresh();

 private:
  explicit OldSpace(const Memory& memory) : memory_(&memory) {}
  bool find_regions(const VmStructs& vm, std::uint64_t heap);

  const Memory* memory_;
  AddressRange heap_, range_;
  std::uint64_t full_collections_at_ = 0;
  std::uint32_t full_collections_ = 0;
  std::uint64_t regions_ = 0;  // G1's array of pointers.
  std::uint32_t region_shift_ = 0, region_tag_ = 0;
  std::vector<std::uint8_t> is_old_;
};

}  // namespace jvmbpf
