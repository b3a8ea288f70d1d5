#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "symbolizer/hotspot/vm_structs.h"

namespace jvmbpf {

// In bytes, committed unless the name says otherwise. Absent where this JVM doesn't tell.
struct JvmMemory {
  std::optional<std::uint64_t> heap;
  std::optional<std::uint64_t> heap_used;  // As jstat shows it, so mostly as of the last GC.
  std::optional<std::uint64_t> metaspace;
  std::optional<std::uint64_t> code_cache;
};

// The address of each CodeHeap.
std::vector<std::uint64_t> code_heaps(const VmStructs& vm, const Memory& memory);

// Finds the JVM's own counters once, so that a reading is a dozen words.
class JvmMemoryReader {
 public:
  // `memory` must outlive it.
  JvmMemoryReader(const VmStructs& vm, const Memory& memory);
  [[nodiscard]] JvmMemory read() const;

 private:
  using Addresses = std::vector<std::uint64_t>;
  void find_metaspace(const VmStructs& vm);
  void find_code_heaps(const VmStructs& vm);
  [[nodiscard]] std::optional<std::uint64_t> sum(const Addresses& counters,
                                                 std::uint64_t unit = 1) const;

  const Memory& memory_;
  Addresses heap_, heap_used_, metaspace_bytes_, metaspace_words_, code_starts_, code_ends_;
};

}  // namespace jvmbpf
