#include "userspace/record/process/address_space.h"

#include <algorithm>

namespace jvmbpf {
namespace {

// A process chooses its paths, and how many mappings and children it has.
constexpr std::size_t kLongestKeptPath = 512;
constexpr std::size_t kMaxInheritedBytes = 128 << 10;

// mprotect and a growing code cache report addresses again, with what they held before.
bool holds_same_code(const MappedRange& a, const MappedRange& b) {
  if (a.inode != b.inode) return false;
  if (a.inode == 0) return (a.path == "[vdso]") == (b.path == "[vdso]");
  return a.path == b.path && raw(a.start) - raw(a.offset) == raw(b.start) - raw(b.offset);
}

Mapping part_of(Mapping mapping, VirtAddr start, VirtAddr end) {
  mapping.offset = mapping.offset_of(start);
  mapping.start = start;
  mapping.end = end;
  return mapping;
}

}  // namespace

bool AddressSpace::add(MappedRange range, Nanos time) {
  if (range.start >= range.end) return false;
  if (range.path.size() > kLongestKeptPath) {
    range.path = "/.../" + std::string{base_name(range.path).substr(0, kLongestKeptPath / 2)};
  }
  const auto first = std::ranges::upper_bound(current_, range.start, {}, &Mapping::end);
  const auto last = std::ranges::lower_bound(first, current_.end(), range.end, {}, &Mapping::start);
  if (first == last && current_.size() >= kMaxMappings) return false;

  Mapping added{range, time};
  std::vector<Mapping> pieces;
  bool replaces = false;
  for (const Mapping& old : std::span{first, last}) {
    // A file that is mapped afresh may have been rewritten, so only anonymous memory merges.
    if (range.inode == 0 && holds_same_code(old, range)) {
      added = part_of(old, std::min(old.start, added.start), std::max(old.end, added.end));
      continue;
    }
    if (holds_same_code(old, range)) {
      added.first_version = old.first_version;
    } else {
      replaces = true;
    }
    if (old.start < range.start) pieces.push_back(part_of(old, old.start, range.start));
    if (old.end > range.end) pieces.push_back(part_of(old, range.end, old.end));
    if (replaced_.size() < kMaxMappings) replaced_.emplace_back(old).until = time;
  }
  if (replaces) {
    added.from = time;
    added.first_version = 0;
    added.replaced_code = true;
  }
  // Splitting makes mappings too. Past the limit, what is left of the split ones is dropped.
  const bool overflows = current_.size() - (last - first) + pieces.size() >= kMaxMappings;
  if (overflows) pieces.clear();
  pieces.push_back(std::move(added));
  std::ranges::sort(pieces, {}, &Mapping::start);
  current_.insert(current_.erase(first, last), pieces.begin(), pieces.end());
  return replaces || overflows;
}

Mapping* AddressSpace::find(VirtAddr address, Nanos time) {
  const auto found = std::ranges::upper_bound(current_, address, {}, &Mapping::end);
  if (found != current_.end() && found->contains(address) && found->from <= time) return &*found;
  // The first to end after `time`: pieces that outlived a split come later in the list.
  for (Mapping& old : replaced_) {
    if (old.contains(address) && old.from <= time && time < old.until) return &old;
  }
  return nullptr;
}

AddressSpace AddressSpace::inherited() const {
  AddressSpace child;
  std::size_t bytes = 0;
  for (const Mapping& mapping : current_) bytes += sizeof(mapping) + mapping.path.size();
  if (bytes > kMaxInheritedBytes) return child;
  child.current_ = current_;
  for (Mapping& mapping : child.current_) mapping.first_version = 0;
  return child;
}

void AddressSpace::forget_before(Nanos time) {
  std::erase_if(replaced_, [&](const Mapping& old) { return old.until < time; });
}

}  // namespace jvmbpf
