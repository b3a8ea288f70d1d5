#include "symbolizer/hotspot/memory/old_space.h"

#include "symbolizer/hotspot/memory/jvm_areas.h"
#include "symbolizer/hotspot/perf_counters.h"
#include "symbolizer/hotspot/vm_bytes.h"
#include "symbolizer/hotspot/zgc.h"

namespace jvmbpf {

std::optional<OldSpace> OldSpace::of(const VmStructs& vm, const Memory& memory) {
  OldSpace space{memory};
  space.heap_ = reserved_heap(vm, memory);
  const std::uint64_t heap =
      vm.static_value<std::uint64_t>(memory, {"Universe::_collectedHeap"}).value_or(0);
  const std::uint64_t old = old_generation(vm, memory);
  const auto field = [&](const char* name) { return vm.offset({name}).value_or(0); };
  if (vm.is_on(memory, "UseG1GC")) {
    if (!space.find_regions(vm, heap)) return std::nullopt;
  } else if (vm.is_on(memory, "UseParallelGC")) {
    const std::uint64_t reserved = pointer_at(memory, old + field("PSOldGen::_virtual_space"));
    space.range_ = {pointer_at(memory, reserved + field("PSVirtualSpace::_reserved_low_addr")),
                    pointer_at(memory, reserved + field("PSVirtualSpace::_reserved_high_addr"))};
  } else if (old != 0) {
    space.range_ = {pointer_at(memory, old + field("Generation::_reserved")), space.heap_.end};
  } else {
    return std::nullopt;
  }
  space.full_collections_at_ = find_perf_counter(vm, memory, "sun.gc.collector.1.invocations");
  // The heap's own count follows that of all collections. G1 adds its concurrent cycles to it.
  if (space.full_collections_at_ == 0)
    space.full_collections_at_ = heap + field("CollectedHeap::_total_collections") + 4;
  space.refresh();
  return space;
}

OldSpace OldSpace::of_paused(const VmStructs& vm, const Memory& memory) {
  constexpr std::uint64_t kZgcAddressesPerByte = 16;
  OldSpace space{memory};
  space.heap_ = reserved_heap(vm, memory);
  if (vm.is_on(memory, "UseZGC")) {
    const std::uint64_t begin = ZgcForwarding{vm, memory, false}.good_view();
    const std::uint64_t size = vm.flag<std::uint64_t>(memory, "MaxHeapSize").value_or(0);
    space.heap_ = {begin, begin + kZgcAddressesPerByte * size};
  }
  space.range_ = space.heap_;
  return space;
}

bool OldSpace::find_regions(const VmStructs& vm, std::uint64_t heap) {
  constexpr std::uint64_t kMostRegions = 1 << 20;
  const auto manager = vm.offset({"G1CollectedHeap::_hrm"}),
             table = vm.offset({"G1HeapRegionManager::_regions", "HeapRegionManager::_regions"}),
             base = vm.offset({"G1HeapRegionTable::_base"}),
             shift = vm.offset({"G1HeapRegionTable::_shift_by"}),
             type = vm.offset({"G1HeapRegion::_type", "HeapRegion::_type"});
  if (!manager || !table || !base || !shift || !type) return false;
  regions_ = pointer_at(*memory_, heap + *manager + *table + *base);
  region_shift_ = memory_->get<std::uint32_t>(heap + *manager + *table + *shift).value_or(0) % 64;
  region_tag_ = *type;
  const std::uint64_t count = ((heap_.size() - 1) >> region_shift_) + 1;
  if (count > kMostRegions) return false;
  is_old_.resize(count);
  return regions_ != 0;
}

std::vector<AddressRange> OldSpace::refresh() {
  constexpr std::uint32_t kFirstOldTag = 4;  // Below are free, eden and survivor.
  std::vector<AddressRange> changed;
  std::vector<std::uint64_t> regions(is_old_.size());
  memory_->read(VirtAddr{regions_}, regions.data(), 8 * regions.size());
  for (std::size_t i = 0; i < regions.size(); ++i) {
    const bool is_old =
        regions[i] != 0 && memory_->get<std::uint32_t>(regions[i] + region_tag_) >= kFirstOldTag;
    if (std::exchange(is_old_[i], is_old) != 0 && !is_old)
      changed.push_back({start_of_region(i), start_of_region(i + 1)});
  }
  const std::uint32_t full = memory_->get<std::uint32_t>(full_collections_at_).value_or(0);
  return std::exchange(full_collections_, full) == full ? changed : std::vector{heap_};
}

}  // namespace jvmbpf
