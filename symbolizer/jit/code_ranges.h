#pragma once

#include <absl/container/btree_map.h>

#include <cstdint>
#include <optional>
#include <utility>

#include "base/frame.h"
#include "base/types.h"

namespace jvmbpf {

// The code that a JIT's file has told of. Names stay in the file until they are sampled, since most
// never are.
class CodeRanges {
 public:
  struct Range {
    std::uint64_t end;
    std::uint64_t offset;  // Of what tells of it, in the file.
    Nanos since = 0;       // If the file tells.
    Nanos checked = 0;     // When it was last seen to be there.
    std::optional<FrameId> frame{};
  };
  using Entry = std::pair<const std::uint64_t, Range>;  // With its start.

  // Code that is partly overwritten is gone as a whole. A range inside an earlier one may also name
  // a part of it, but no name is better than a dead one.
  void add(std::uint64_t start, const Range& range) {
    constexpr std::size_t kMostRanges = 400'000;
    if (ranges_.size() >= kMostRanges) ranges_.clear();
    auto next = ranges_.lower_bound(start);
    if (next != ranges_.begin() && std::prev(next)->second.end > start) --next;
    while (next != ranges_.end() && next->first < range.end) next = ranges_.erase(next);
    ranges_.emplace_hint(next, start, range);
  }

  // Null if none holds the address.
  Entry* find(std::uint64_t address) {
    auto entry = ranges_.upper_bound(address);
    return entry != ranges_.begin() && address < (--entry)->second.end ? &*entry : nullptr;
  }

  void clear() { ranges_.clear(); }
  [[nodiscard]] std::size_t memory_bytes() const { return ranges_.size() * sizeof(Entry) * 5 / 4; }

 private:
  absl::btree_map<std::uint64_t, Range> ranges_;
};

}  // namespace jvmbpf
