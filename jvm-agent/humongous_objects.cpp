#include "jvm-agent/humongous_objects.h"

#include <atomic>
#include <cstdlib>

#include "jvm-agent/vm.h"
#include "jvm-agent/vm_structs.h"

namespace jvmbpf::agent {
namespace {

// G1 never frees this table, nor the description of a region.
struct G1Regions {
  std::uintptr_t size;   // 0 under other collectors.
  std::uintptr_t first;  // The heap's address, divided by `size`.
  std::uintptr_t count;
  std::uintptr_t table;
  std::uintptr_t tag_offset;
  std::int32_t starts_humongous;
  std::atomic<std::uint32_t>* serials;
};
G1Regions g1;

// JDK 23 gave these a prefix. `name` has it.
const char* g1_name(const VmStructs& structs, const char* name) {
  return structs.size_of("G1HeapRegion") != 0 ? name : name + 2;
}

}  // namespace

bool inspect_g1() {
  if (g1.serials != nullptr) return true;
  if (vm.libjvm == nullptr) return false;
  const VmStructs structs{vm.libjvm};
  const char* region = g1_name(structs, "G1HeapRegion");
  const std::uintptr_t size = structs.static_word(region, "GrainBytes");
  if (size == 0) return true;

  const std::uintptr_t heap = structs.static_word("Universe", "_collectedHeap");
  const std::uintptr_t manager_offset = structs.offset("G1CollectedHeap", "_hrm");
  const std::uintptr_t type_offset = structs.offset(region, "_type");
  const std::uintptr_t bias_offset = structs.offset("G1HeapRegionTable", "_bias");
  g1.starts_humongous = structs.constant(g1_name(structs, "G1HeapRegionType::StartsHumongousTag"));
  if (heap == 0 || manager_offset == 0 || type_offset == 0 || bias_offset == 0 ||
      g1.starts_humongous == 0) {
    return false;
  }
  std::uintptr_t manager = heap + manager_offset;
  if (structs.is_pointer("G1CollectedHeap", "_hrm")) manager = value_at<std::uintptr_t>(manager);
  const std::uintptr_t table =
      manager + structs.offset(g1_name(structs, "G1HeapRegionManager"), "_regions");
  g1.tag_offset = type_offset + structs.offset(g1_name(structs, "G1HeapRegionType"), "_tag");
  g1.table = value_at<std::uintptr_t>(table + structs.offset("G1HeapRegionTable", "_base"));
  g1.count = value_at<std::uintptr_t>(table + structs.offset("G1HeapRegionTable", "_length"));
  g1.first = value_at<std::uintptr_t>(table + bias_offset);
  g1.serials = static_cast<std::atomic<std::uint32_t>*>(std::calloc(g1.count, sizeof(*g1.serials)));
  if (g1.serials != nullptr) g1.size = size;
  return g1.serials != nullptr;
}

std::uint64_t least_humongous_size() { return g1.size != 0 ? g1.size / 2 + 1 : UINT64_MAX; }

HumongousObject note_large_object(jobject local) {
  const auto address = value_at<std::uintptr_t>(reinterpret_cast<std::uintptr_t>(local));
  const std::uintptr_t region = address / g1.size - g1.first;
  if (address % g1.size != 0 || region >= g1.count) return {};
  return {static_cast<std::uint32_t>(region), ++g1.serials[region]};
}

bool is_still_there(const HumongousObject& object) {
  const auto region = value_at<std::uintptr_t>(g1.table + object.region * sizeof(void*));
  return region != 0 && g1.serials[object.region] == object.serial &&
         value_at<std::int32_t>(region + g1.tag_offset) == g1.starts_humongous;
}

}  // namespace jvmbpf::agent
