#pragma once

#include <vector>

#include "userspace/ledger/resident_pages.h"

namespace jvmbpf {

// What glibc's malloc has, found with no symbols and no lock.
struct MallocArenas {
  // `memory` reads only what is resident.
  static MallocArenas read(const Memory& memory, const ResidentPages& pages, Nanos deadline);

  std::vector<AddressRange> heaps;
  std::vector<AddressRange> free;  // What threads keep in their own caches is not among these.
  std::uint64_t mapped_bytes =
      UINT64_MAX;           // Of the blocks that it has mapped one by one, if known.
  bool is_partial = false;  // Some free chunks are missing.
};

// Those blocks, among ranges whose owner is not known.
std::vector<AddressRange> find_mapped_chunks(const Memory& memory, const ResidentPages& pages,
                                             std::span<const AddressRange> unknown,
                                             std::uint64_t mapped_bytes, Nanos deadline);

}  // namespace jvmbpf
