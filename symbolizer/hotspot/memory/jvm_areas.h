#pragma once

#include <vector>

#include "symbolizer/hotspot/vm_structs.h"

namespace jvmbpf {

// The reserved range of the Java heap. Empty under ZGC, whose heap is a file.
AddressRange reserved_heap(const VmStructs& vm, const Memory& memory);
// The object for the old generation of Parallel, Serial or CMS, or 0.
std::uint64_t old_generation(const VmStructs& vm, const Memory& memory);

// What a JVM has mapped for itself. It needs none of libjvm's symbols.
struct JvmAreas {
  // `in_malloc` is the same memory, but reads only where malloc's blocks can be.
  static JvmAreas find(const VmStructs& vm, const Memory& memory, const Memory& in_malloc);
  // It alone changes.
  [[nodiscard]] std::vector<AddressRange> metaspace(const Memory& memory) const;

  AddressRange heap, shared_classes;
  std::vector<AddressRange> code_cache, collector_tables;
  std::vector<std::uint64_t> metaspace_heads;  // Each points at the first node of a list.
};

}  // namespace jvmbpf
