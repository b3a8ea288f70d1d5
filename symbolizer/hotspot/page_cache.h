#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <unordered_map>

#include "base/memory.h"

namespace jvmbpf {

// Turns many small reads into a few of whole pages. For memory that does not change meanwhile.
class PageCache final : public Memory {
 public:
  static constexpr std::size_t kPageSize = 4096;

  explicit PageCache(const Memory& memory) : memory_(memory) {}
  bool read(VirtAddr address, void* out, std::size_t size) const override;

 private:
  using Page = std::array<char, kPageSize>;
  [[nodiscard]] const Page* page_at(std::uint64_t start) const;

  const Memory& memory_;
  mutable std::unordered_map<std::uint64_t, std::unique_ptr<Page>> pages_;
};

}  // namespace jvmbpf
