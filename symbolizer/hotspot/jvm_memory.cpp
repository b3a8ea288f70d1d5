#include "symbolizer/hotspot/jvm_memory.h"

#include <array>
#include <string>

#include "jvm-agent/jdk_changes.h"
#include "symbolizer/hotspot/perf_counters.h"
#include "symbolizer/hotspot/vm_bytes.h"

namespace jvmbpf {

std::vector<std::uint64_t> code_heaps(const VmStructs& vm, const Memory& memory) {
  constexpr std::uint32_t kMostHeaps = 8;
  if (const auto only = vm.static_value<std::uint64_t>(memory, {"CodeCache::_heap"}))
    return {*only};
  const auto array = vm.static_value<std::uint64_t>(memory, {"CodeCache::_heaps"});
  const auto length = vm.offset(jdk::kArrayLength);
  const auto data = vm.offset({"GrowableArray<int>::_data"});
  if (!array || !length || !data) return {};
  std::vector<std::uint64_t> heaps(
      std::min(memory.get<std::uint32_t>(*array + *length).value_or(0), kMostHeaps));
  for (std::size_t i = 0; i < heaps.size(); ++i)
    heaps[i] = pointer_at(memory, pointer_at(memory, *array + *data) + 8 * i);
  return heaps;
}

JvmMemoryReader::JvmMemoryReader(const VmStructs& vm, const Memory& memory) : memory_(memory) {
  const auto add = [&](Addresses& counters, const std::string& name) {
    if (const auto address = find_perf_counter(vm, memory, "sun.gc." + name))
      counters.push_back(address);
  };
  for (const std::string generation : {"0", "1"})
    add(heap_, "generation." + generation + ".capacity");
  for (const std::string space : {"0.space.0", "0.space.1", "0.space.2", "1.space.0"}) {
    add(heap_used_, "generation." + space + ".used");
  }
  add(metaspace_bytes_, "metaspace.capacity");
  find_metaspace(vm);
  find_code_heaps(vm);
}

// jstat's counter changes only at a GC, so it serves only where libjvm is stripped.
void JvmMemoryReader::find_metaspace(const VmStructs& vm) {
  constexpr std::array<std::string_view, 3> kSymbols{
      "_ZN12MetaspaceAux15_capacity_wordsE",    // JDK 8: an array of two.
      "_ZN14MetaspaceUtils15_capacity_wordsE",  // JDK 11: likewise.
      "_ZN9metaspaceL16g_global_limiterE"};     // JDK 16 and later: it starts with its count.
  const auto found = vm.symbols(kSymbols);
  if (const auto words = found[0] ? found[0] : found[1]) {
    metaspace_words_ = {*words, *words + 8};
  } else if (const auto limiter = found[2]) {
    metaspace_words_ = {*limiter};
  }
}

void JvmMemoryReader::find_code_heaps(const VmStructs& vm) {
  const auto space = vm.offset({"CodeHeap::_memory"});
  const auto low = vm.offset({"VirtualSpace::_low"});
  const auto high = vm.offset({"VirtualSpace::_high"});
  if (!space || !low || !high) return;
  for (const std::uint64_t heap : code_heaps(vm, memory_)) {
    code_starts_.push_back(heap + *space + *low);
    code_ends_.push_back(heap + *space + *high);
  }
}

std::optional<std::uint64_t> JvmMemoryReader::sum(const Addresses& counters,
                                                  std::uint64_t unit) const {
  std::uint64_t total = 0;
  for (const std::uint64_t address : counters) {
    const auto value = memory_.get<std::uint64_t>(address);
    if (!value) return std::nullopt;
    total += *value * unit;
  }
  return total == 0 ? std::nullopt : std::optional{total};
}

JvmMemory JvmMemoryReader::read() const {
  const auto starts = sum(code_starts_);
  const auto ends = sum(code_ends_);
  return {.heap = sum(heap_),
          .heap_used = sum(heap_used_),
          .metaspace = metaspace_words_.empty() ? sum(metaspace_bytes_) : sum(metaspace_words_, 8),
          .code_cache = starts && ends ? std::optional{*ends - *starts} : std::nullopt};
}

}  // namespace jvmbpf
