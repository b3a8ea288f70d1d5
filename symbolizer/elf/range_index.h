#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "symbolizer/elf/elf_file.h"

namespace jvmbpf {

// Finds which piece of a file's code holds an address, in 12 bytes a piece.
class RangeIndex {
 public:
  struct Range {
    std::uint32_t start;  // From the file's lowest address.
    std::uint32_t size;
    std::uint32_t value;
  };

  explicit RangeIndex(const ElfFile& file) {
    const auto first = std::ranges::find(file.segments(), Elf64_Word{PT_LOAD}, &Elf64_Phdr::p_type);
    if (first != file.segments().end()) base_ = first->p_vaddr;
  }

  // Linkers move the code that they drop to address 0 or 1.
  void add(std::uint64_t start, std::uint64_t size, std::uint32_t value = 0) {
    if (start <= 1 || start - base_ > kSpan || size > kSpan || ranges_.size() >= kMaxRanges) return;
    ranges_.push_back(
        {static_cast<std::uint32_t>(start - base_), static_cast<std::uint32_t>(size), value});
  }

  // After the last add().
  void sort() {
    std::ranges::stable_sort(ranges_, {}, &Range::start);  // Quicker, as they come in long runs.
    ranges_.shrink_to_fit();
  }

  void remove_below(ElfAddr address) {
    std::erase_if(ranges_, [&](const Range& range) { return start_of(range) < address; });
  }

  // The innermost range that holds the address, or null.
  [[nodiscard]] const Range* find(ElfAddr address) const {
    const std::uint64_t offset = raw(address) - base_;
    auto next = std::ranges::upper_bound(ranges_, offset, {}, &Range::start);
    for (int i = 0; i < kMaxNested && next != ranges_.begin(); ++i) {
      --next;
      if (offset - next->start < next->size) return &*next;
    }
    return nullptr;
  }

  // The ranges with the last start at or below the address, whatever their sizes.
  [[nodiscard]] std::span<const Range> nearest(ElfAddr address) const {
    const auto end = std::ranges::upper_bound(ranges_, raw(address) - base_, {}, &Range::start);
    if (end == ranges_.begin()) return {};
    return {std::ranges::lower_bound(ranges_, (end - 1)->start, {}, &Range::start), end};
  }

  // Where the first range above the address starts.
  [[nodiscard]] std::optional<ElfAddr> next_start(ElfAddr address) const {
    const auto next = std::ranges::upper_bound(ranges_, raw(address) - base_, {}, &Range::start);
    return next != ranges_.end() ? std::optional{start_of(*next)} : std::nullopt;
  }

  [[nodiscard]] ElfAddr start_of(const Range& range) const { return ElfAddr{base_ + range.start}; }
  [[nodiscard]] std::size_t memory_bytes() const { return ranges_.capacity() * sizeof(Range); }

 private:
  static constexpr std::uint64_t kSpan = std::numeric_limits<std::uint32_t>::max();
  static constexpr std::size_t kMaxRanges = 2 << 20;
  static constexpr int kMaxNested = 16;

  std::uint64_t base_ = 0;
  std::vector<Range> ranges_;
};

}  // namespace jvmbpf
