#pragma once

#include <cstdint>

namespace jvmbpf {

// In another process.
struct AddressRange {
  std::uint64_t begin = 0;
  std::uint64_t end = 0;

  [[nodiscard]] bool contains(std::uint64_t address) const {
    return address >= begin && address < end;
  }
  [[nodiscard]] std::uint64_t size() const { return end > begin ? end - begin : 0; }
};

}  // namespace jvmbpf
