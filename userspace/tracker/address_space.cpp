#include "userspace/tracker/address_space.h"

#include <algorithm>
#include <utility>

namespace jvmbpf {
namespace {

// A process chooses its paths, and how many mappings and children it has.
constexpr std::size_t kLongestKeptPath = 512;
constexpr std::size_t kMaxInheritedBytes = 128 << 10;
constexpr std::size_t kMaxReplacedMappings = 4096;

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

void AddressSpace::prepare_to_change() {
  if (inherited_) current_ = *std::exchange(inherited_, nullptr);
  for_children_.reset();
}

bool AddressSpace::add(MappedRange range, Nanos time) {
  if (range.start >= range.end) return false;
  prepare_to_change();
  if (range.path.size() > kLongestKeptPath) {
    range.path = "/.../" + std::string{base_name(range.path).substr(0, kLongestKeptPath / 2)};
  }
  Mapping added{range, time};
  std::vector<Mapping> pieces;
  bool replaces = false;
  for (auto next = current_.upper_bound(range.start);
       next != current_.end() && next->second.start < range.end;) {
    const Mapping old = std::move(current_.extract(next++).mapped());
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
    if (replaced_.size() < kMaxReplacedMappings) replaced_.emplace_back(old).until = time;
  }
  if (replaces) {
    added.from = time;
    added.first_version = 0;
    added.replaced_code = true;
  }
  pieces.push_back(std::move(added));
  for (Mapping& piece : pieces) {
    const VirtAddr end = piece.end;
    current_.emplace(end, std::move(piece));
  }
  return replaces;
}

std::vector<Mapping*> AddressSpace::current() {
  prepare_to_change();
  std::vector<Mapping*> mappings;
  mappings.reserve(current_.size());
  for (auto& [end, mapping] : current_) mappings.push_back(&mapping);
  return mappings;
}

Mapping* AddressSpace::find(VirtAddr address, Nanos time) {
  prepare_to_change();
  if (const auto found = current_.upper_bound(address); found != current_.end()) {
    if (found->second.contains(address) && found->second.from <= time) return &found->second;
  }
  // The first to end after `time`: pieces that outlived a split come later in the list.
  for (Mapping& old : replaced_) {
    if (old.contains(address) && old.from <= time && time < old.until) return &old;
  }
  return nullptr;
}

AddressSpace AddressSpace::inherited() {
  AddressSpace child;
  child.inherited_ = inherited_ ? inherited_ : for_children_.lock();
  if (child.inherited_) return child;
  std::size_t bytes = 0;
  for (const auto& [end, mapping] : current_) {
    bytes += sizeof(mapping) + mapping.path.size();
    if (bytes > kMaxInheritedBytes) return child;
  }
  auto copy = std::make_shared<ByEnd>(current_);
  for (auto& [end, mapping] : *copy) mapping.first_version = 0;
  for_children_ = child.inherited_ = std::move(copy);
  return child;
}

void AddressSpace::forget_before(Nanos time) {
  std::erase_if(replaced_, [&](const Mapping& old) { return old.until < time; });
}

}  // namespace jvmbpf
