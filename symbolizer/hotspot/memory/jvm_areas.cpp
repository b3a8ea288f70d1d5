// The heap and the code cache are in the JVM's tables. Metaspace and the collector's tables are
// not, and are known by the shapes of the structures that describe them.

#include "symbolizer/hotspot/memory/jvm_areas.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <array>

#include "symbolizer/hotspot/jvm_memory.h"
#include "symbolizer/hotspot/page_cache.h"
#include "symbolizer/hotspot/vm_bytes.h"

namespace jvmbpf {
namespace {

constexpr std::uint64_t kPage = PageCache::kPageSize;
constexpr std::uint64_t kLargestArea = std::uint64_t{1} << 42;

bool is_pages(std::uint64_t value) { return value != 0 && value % kPage == 0; }

// Those that can't be read are 0.
std::vector<std::uint64_t> words_at(const Memory& memory, std::uint64_t address,
                                    std::size_t count) {
  std::vector<std::uint64_t> words(address % 8 == 0 ? count : 0);
  for (std::size_t done = 0, part = 0; done < words.size(); done += part) {
    const std::uint64_t at = address + 8 * done;
    part = std::min(count - done, (kPage - at % kPage) / 8);
    memory.read(VirtAddr{at}, &words[done], 8 * part);
  }
  words.resize(count);
  return words;
}

// A VirtualSpaceNode starts with the next one, and soon has a base, its size, and the base again.
std::optional<AddressRange> metaspace_node(const Memory& memory, std::uint64_t node) {
  const auto words = memory.get<std::array<std::uint64_t, 12>>(node);
  if (!words || node % 16 != 0 || words->front() % 16 != 0) return std::nullopt;
  // From the last place, since JDK 8 has a size in words before it.
  for (const auto* base = &(*words)[3]; base != words->data(); --base) {
    // Recent JDKs have it in the first place, and may put the class space below its own size.
    const bool is_address = base[0] > base[1] || base == &(*words)[1];
    if (is_pages(base[0]) && is_pages(base[1]) && base[1] < kLargestArea && is_address &&
        std::find(base + 2, words->end(), *base) != words->end()) {
      return AddressRange{base[0], base[0] + base[1]};
    }
  }
  return std::nullopt;
}

// Where the list that a variable of libjvm leads to keeps its first node, or 0.
std::uint64_t metaspace_head(const VmStructs& vm, const Memory& memory, const Memory& in_malloc,
                             std::uint64_t object) {
  const auto words = in_malloc.get<std::array<std::uint64_t, 2>>(object);
  if (!words) return 0;
  const auto [first, second] = *words;
  // Before JDK 16, the variable is the list: its first node, and its last.
  if (!vm.image().contains(first))
    return metaspace_node(in_malloc, first) && metaspace_node(in_malloc, second) ? object : 0;
  const auto list = in_malloc.get<std::array<std::uint64_t, 3>>(second);
  const auto name = list ? memory.c_string(first, 16) : std::nullopt;
  if (name != "class-space" && name != "non-class-space") return 0;
  const auto* own_name = std::ranges::find(*list, first);
  return own_name == list->end() ? 0 : second + 8 * (own_name + 1 - list->begin());
}

class TableFinder {
 public:
  TableFinder(const VmStructs& vm, const Memory& memory, const Memory& in_malloc)
      : in_malloc_(in_malloc), heap_start_(reserved_heap(vm, memory).begin) {
    const auto flag = [&](const char* name) {
      return vm.flag<std::uint64_t>(memory, name).value_or(0);
    };
    const std::uint64_t heap = flag("MaxHeapSize");
    // A mark bitmap, and tables of cards.
    sizes_ = {heap / 64, heap / 512, (heap - flag("MaxNewSize")) / 512};
  }

  void search(std::uint64_t object, std::size_t size, int depth) {
    constexpr std::size_t kMostObjects = 6000;
    if (seen_.size() > kMostObjects || !in_malloc_.get<std::uint64_t>(object) ||
        !seen_.emplace(object, depth).second)
      return;
    const std::vector<std::uint64_t> words = words_at(in_malloc_, object, size / 8);
    for (std::size_t i = 1; i + 1 < words.size(); ++i) {
      if (is_pages(words[i]) && words[i] > kLargestArea) {
        for (const std::uint64_t bytes : {words[i + 1] - words[i], words[i + 1], 8 * words[i + 1]})
          add(words[i], bytes);
        // A card table has its size first. Elsewhere, an end can follow a size.
        if (is_card_table(words, i)) add(words[i], words[i - 1]);
      } else if (depth > 0 && words[i] % 16 == 0) {
        search(words[i], size / 4, depth - 1);
      }
    }
  }

  // A PSVirtualSpace: an alignment, the reserved range, and the committed one.
  void try_virtual_space(std::uint64_t object) {
    const auto words = in_malloc_.get<std::array<std::uint64_t, 5>>(object);
    if (words && is_pages((*words)[0]) && is_pages((*words)[1]) && is_pages((*words)[2]) &&
        (*words)[3] == (*words)[1] && (*words)[4] == (*words)[2])
      tables_.push_back({(*words)[1], (*words)[2]});
  }

  std::vector<AddressRange> tables() && { return std::move(tables_); }

 private:
  // Its base follows: the place that the card of address 0 would have.
  [[nodiscard]] bool is_card_table(std::span<const std::uint64_t> words, std::size_t i) const {
    const std::uint64_t base = words[i] - heap_start_ / 512;
    return std::ranges::count(
               words.subspan(i + 1).first(std::min<std::size_t>(words.size() - i - 1, 12)), base) !=
           0;
  }

  void add(std::uint64_t start, std::uint64_t bytes) {
    constexpr std::uint64_t kHugePage = 2 << 20;
    if (std::ranges::any_of(sizes_, [&](std::uint64_t size) {
          return bytes >= size && bytes - size <= std::min(size, kHugePage);
        }))
      tables_.push_back({start, start + (bytes + kPage - 1) / kPage * kPage});
  }

  const Memory& in_malloc_;
  std::uint64_t heap_start_;
  std::array<std::uint64_t, 3> sizes_{};
  absl::flat_hash_set<std::pair<std::uint64_t, int>> seen_;
  std::vector<AddressRange> tables_;
};

std::vector<AddressRange> code_cache_areas(const VmStructs& vm, const Memory& memory) {
  std::vector<AddressRange> areas;
  const auto low = vm.offset({"VirtualSpace::_low_boundary"}),
             high = vm.offset({"VirtualSpace::_high_boundary"});
  for (const std::uint64_t heap : code_heaps(vm, memory)) {
    for (const auto space : {vm.offset({"CodeHeap::_memory"}), vm.offset({"CodeHeap::_segmap"})}) {
      if (space && low && high)
        areas.push_back(
            {pointer_at(memory, heap + *space + *low), pointer_at(memory, heap + *space + *high)});
    }
  }
  return areas;
}

std::uint64_t static_pointer(const VmStructs& vm, const Memory& memory, VmStructs::Names names) {
  return vm.static_value<std::uint64_t>(memory, names).value_or(0);
}

}  // namespace

AddressRange reserved_heap(const VmStructs& vm, const Memory& memory) {
  const auto field = vm.offset({"CollectedHeap::_reserved"});
  if (!field || vm.is_on(memory, "UseZGC")) return {};
  const std::uint64_t region = static_pointer(vm, memory, {"Universe::_collectedHeap"}) + *field;
  const std::uint64_t start = pointer_at(memory, region);
  return {start, start + std::min(8 * pointer_at(memory, region + 8), kLargestArea)};
}

std::uint64_t old_generation(const VmStructs& vm, const Memory& memory) {
  if (const std::uint64_t parallel = static_pointer(vm, memory, {"ParallelScavengeHeap::_old_gen"}))
    return parallel;
  if (!vm.is_on(memory, "UseSerialGC") && !vm.is_on(memory, "UseConcMarkSweepGC")) return 0;
  const std::uint64_t heap = static_pointer(vm, memory, {"Universe::_collectedHeap"});
  if (const auto field = vm.offset({"SerialHeap::_old_gen", "GenCollectedHeap::_old_gen"}))
    return pointer_at(memory, heap + *field);
  const auto generations = vm.offset({"GenCollectedHeap::_gens"});
  return generations ? pointer_at(memory, heap + *generations + 8) : 0;
}

JvmAreas JvmAreas::find(const VmStructs& vm, const Memory& memory, const Memory& in_malloc) {
  constexpr std::uint64_t kMostVariables = 1 << 20;
  JvmAreas areas{.heap = reserved_heap(vm, memory),
                 .shared_classes = {static_pointer(vm, memory,
                                                   {"MetaspaceObj::_shared_metaspace_base",
                                                    "MetaspaceObj::_aot_metaspace_base"}),
                                    static_pointer(vm, memory,
                                                   {"MetaspaceObj::_shared_metaspace_top",
                                                    "MetaspaceObj::_aot_metaspace_top"})},
                 .code_cache = code_cache_areas(vm, memory)};
  const PageCache blocks{in_malloc};
  TableFinder tables{vm, memory, blocks};
  tables.search(static_pointer(vm, memory, {"Universe::_collectedHeap"}), 6144, 2);
  tables.search(static_pointer(vm, memory, {"BarrierSet::_barrier_set", "oopDesc::_bs"}), 1024, 1);
  tables.search(old_generation(vm, memory), 1024, 1);
  const bool is_parallel = vm.is_on(memory, "UseParallelGC");
  const AddressRange variables = vm.zeroed_variables();
  for (const std::uint64_t word :
       words_at(memory, variables.begin / 8 * 8, std::min(variables.size() / 8, kMostVariables))) {
    if (word < kPage || word % 16 != 0) continue;
    if (const std::uint64_t head = metaspace_head(vm, memory, blocks, word);
        head != 0 && areas.metaspace_heads.size() < 8)
      areas.metaspace_heads.push_back(head);
    if (!is_parallel) continue;
    tables.try_virtual_space(word);
    tables.try_virtual_space(word + 8);  // In older releases, after a vtable.
  }
  areas.collector_tables = std::move(tables).tables();
  return areas;
}

std::vector<AddressRange> JvmAreas::metaspace(const Memory& memory) const {
  constexpr std::size_t kMostNodes = 20'000;
  std::vector<AddressRange> ranges;
  for (std::uint64_t node : metaspace_heads) {
    while (ranges.size() < kMostNodes) {
      node = pointer_at(memory, node);
      const auto range = metaspace_node(memory, node);
      if (!range) break;
      ranges.push_back(*range);
    }
  }
  return ranges;
}

}  // namespace jvmbpf
