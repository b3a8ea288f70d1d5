#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/memory.h"

namespace jvmbpf::test {

struct Extent {
  std::uint64_t address, size;
  auto operator<=>(const Extent&) const = default;
};

// A change to one of the pieces that are read from the undamaged memory. It holds no address, so it
// means much the same in the next run.
struct Patch {
  enum Kind : std::uint8_t { kSet, kAdd, kPointAtPiece, kUnreadable, kKinds };

  std::uint16_t piece = 0;
  std::uint16_t offset = 0;
  std::uint8_t kind = kSet;
  std::uint8_t width = 0;    // 1 << (width % 4) bytes.
  std::uint8_t is_late = 0;  // If odd, the first read still sees the old bytes.
  std::uint8_t repeats = 0;  // Side by side.
  std::uint64_t value = 0;
};

// Another memory as the Patches in `patches` change it.
class PatchedMemory final : public Memory {
 public:
  PatchedMemory(const Memory& real, const std::vector<Extent>& pieces, std::string_view patches);
  bool read(VirtAddr address, void* out, std::size_t size) const override;
  [[nodiscard]] std::size_t reads() const { return reads_; }

 private:
  struct Change {
    std::uint64_t address;
    std::string bytes;
    bool is_unreadable, is_late;
  };

  const Memory& real_;
  mutable std::vector<Change> changes_;
  mutable std::size_t reads_ = 0;
};

// Lists the pieces that are read through it, in the order of their first use.
class ListedMemory final : public Memory {
 public:
  explicit ListedMemory(const Memory& real) : real_(real) {}
  bool read(VirtAddr address, void* out, std::size_t size) const override;
  [[nodiscard]] const std::vector<Extent>& pieces() const { return pieces_; }

 private:
  const Memory& real_;
  mutable std::vector<Extent> pieces_;
  mutable std::set<Extent> seen_;
};

}  // namespace jvmbpf::test
