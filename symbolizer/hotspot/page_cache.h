#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstddef>
#include <cstdint>
#include <memory>

#include "base/memory.h"

namespace jvmbpf {

// Turns many small reads into a few of whole pages. For memory that does not change meanwhile.
class PageCache final : public Memory {
 public:
  static constexpr std::size_t kPageSize = 4096;
  // For the parts of one method, which lie close together. A read of this costs no more than a
  // word's.
  static constexpr std::size_t kSmallPageSize = 1024;

  explicit PageCache(const Memory& memory, std::size_t page_size = kPageSize)
      : memory_(memory), page_size_(page_size) {}

  bool read(VirtAddr address, void* out, std::size_t size) const override;
  void clear() { pages_.clear(); }

 private:
  [[nodiscard]] const char* page_at(std::uint64_t start) const;

  const Memory& memory_;
  std::size_t page_size_;
  mutable absl::flat_hash_map<std::uint64_t, std::unique_ptr<char[]>> pages_;
};

}  // namespace jvmbpf
