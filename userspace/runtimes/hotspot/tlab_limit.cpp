#include "userspace/runtimes/hotspot/tlab_limit.h"

#include <algorithm>

namespace jvmbpf {

std::optional<std::uint32_t> find_tlab_limit_slot(const VmStructs& vm, const Memory& memory) {
  constexpr std::uint32_t kMostSlots = 128;
  constexpr std::string_view kFunctions[] = {
      "_ZNK20ParallelScavengeHeap21unsafe_max_tlab_allocEP6Thread",
      "_ZNK16GenCollectedHeap21unsafe_max_tlab_allocEP6Thread",
      "_ZNK15G1CollectedHeap21unsafe_max_tlab_allocEP6Thread"};
  // The agent's limits are whole words.
  if (vm.flag<std::int64_t>(memory, "ObjectAlignmentInBytes") != 8) return std::nullopt;
  const auto heap = vm.static_value<std::uint64_t>(memory, {"Universe::_collectedHeap"});
  const auto vtable = heap ? memory.get<std::uint64_t>(*heap) : std::nullopt;
  if (!vtable) return std::nullopt;
  const auto functions = vm.symbols(kFunctions);
  for (std::uint32_t slot = 0; slot < kMostSlots; ++slot) {
    const auto entry = memory.get<std::uint64_t>(*vtable + slot * sizeof(std::uint64_t));
    if (entry && std::ranges::count(functions, entry) != 0) return slot;
  }
  return std::nullopt;
}

}  // namespace jvmbpf
