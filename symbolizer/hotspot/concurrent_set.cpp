#include "symbolizer/hotspot/concurrent_set.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace jvmbpf {
namespace {

constexpr std::uint32_t kMostBins = 1 << 25;
constexpr std::uint32_t kBinsInPiece = 256;
constexpr std::size_t kLongestChain = 256;
constexpr std::uint32_t kMostCounterCells = 1024;

bool is_map_part(const JavaObject& object, std::string_view nested) {
  constexpr std::string_view kMap = "java/util/concurrent/ConcurrentHashMap";
  return object.class_name().starts_with(kMap) && object.class_name().substr(kMap.size()) == nested;
}

std::uint64_t reference_in(const JavaObjects& objects, const JavaObject& array,
                           std::uint32_t index) {
  std::uint64_t reference = 0;
  const std::uint32_t size = objects.reference_size();
  const VirtAddr address{objects.first_reference_in(array.address()) + std::uint64_t{index} * size};
  return index < objects.length_of(array) && objects.memory().read(address, &reference, size)
             ? reference
             : 0;
}

}  // namespace

std::optional<ConcurrentSet> ConcurrentSet::of(const JavaObjects& objects, const JavaObject& view) {
  const JavaObject map = view.object("map");
  if (!is_map_part(map, "")) return std::nullopt;
  ConcurrentSet set{objects};
  if (!map.has("table")) return set;
  const JavaObject table = map.object("table");
  set.bins_ = objects.length_of(table);
  if (!table.class_name().starts_with("[L") || !std::has_single_bit(set.bins_) ||
      set.bins_ > kMostBins)
    return std::nullopt;
  set.table_ = objects.first_reference_in(table.address());
  set.pieces_.resize((set.bins_ + kBinsInPiece - 1) / kBinsInPiece);
  auto size = map.number<std::uint64_t>("baseCount");
  const JavaObject cells = map.object("counterCells");
  for (std::uint32_t i = 0; i < std::min(objects.length_of(cells), kMostCounterCells); ++i) {
    size += objects.follow(reference_in(objects, cells, i)).number<std::uint64_t>("value");
  }
  set.size_ =
      std::clamp<std::int64_t>(static_cast<std::int64_t>(size), 0, 2 * std::int64_t{set.bins_});
  return set;
}

std::uint64_t ConcurrentSet::first_in(std::uint32_t bin) {
  const std::size_t size = objects_->reference_size();
  std::vector<char>& piece = pieces_[bin / kBinsInPiece];
  if (piece.empty()) {
    piece.resize(std::min(kBinsInPiece, bins_) * size);
    objects_->memory().read(VirtAddr{table_ + (bin - bin % kBinsInPiece) * size}, piece.data(),
                            piece.size());
  }
  std::uint64_t reference = 0;
  std::memcpy(&reference, &piece[bin % kBinsInPiece * size], size);
  // ZGC colors null too.
  return objects_->threads().colored_low_bits != 0 && reference >> 16 == 0 ? 0 : reference;
}

bool ConcurrentSet::add_chain(JavaObject node, std::vector<Entry>& entries) const {
  if (is_map_part(node, "$ReservationNode")) return true;
  if (is_map_part(node, "$TreeBin")) node = node.object("first");
  for (; entries.size() < kLongestChain; node = node.object("next")) {
    if (!is_map_part(node, "$Node") && !is_map_part(node, "$TreeNode")) return false;
    entries.push_back({node.number<std::uint32_t>("hash"), node.object("key")});
    if (!entries.back().key) return false;
    if (!node.has("next")) return true;
  }
  return false;
}

std::optional<std::vector<ConcurrentSet::Entry>> ConcurrentSet::read(std::uint32_t bin) {
  std::vector<Entry> entries;
  if (is_empty(bin)) return entries;
  const JavaObject first = objects_->follow(first_in(bin));
  if (!is_map_part(first, "$ForwardingNode"))
    return add_chain(first, entries) ? std::optional{std::move(entries)} : std::nullopt;
  // The table is being doubled.
  const JavaObject larger = first.object("nextTable");
  for (const std::uint32_t half : {bin, bin + bins_}) {
    const JavaObject node = objects_->follow(reference_in(*objects_, larger, half));
    if (node && !add_chain(node, entries)) return std::nullopt;
  }
  return entries;
}

JavaObject ConcurrentSet::find(std::uint32_t hash) {
  const auto entries = bins_ != 0 ? read(hash & (bins_ - 1)) : std::nullopt;
  if (!entries) return {};
  const auto found = std::ranges::find(*entries, hash, &Entry::hash);
  return found == entries->end() ? JavaObject{} : found->key;
}

}  // namespace jvmbpf
