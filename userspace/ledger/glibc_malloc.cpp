// As in glibc's malloc/malloc.c and malloc/arena.c.

#include "userspace/ledger/glibc_malloc.h"

#include <set>

#include "base/clock.h"
#include "symbolizer/hotspot/vm_bytes.h"
#include "userspace/system/procfs.h"

namespace jvmbpf {
namespace {

constexpr std::uint64_t kHeapSize = 64 << 20;  // Of any arena but the main one, and its alignment.
constexpr std::uint64_t kBins = 127, kFastBins = 10, kSizeFlags = 7, kIsMapped = 2;

struct HeapHeader {
  std::uint64_t arena, previous, size, writable_size;
};
struct Chunk {
  std::uint64_t previous_size, size_and_flags, next, previous;
  [[nodiscard]] std::uint64_t size() const { return size_and_flags & ~kSizeFlags; }
};

// Where the bins lie in an arena differs between versions. The last is never used, so both of its
// links point at the chunk that it poses as. Gives the address of the first, or 0.
std::uint64_t find_bins(const Memory& memory, AddressRange range) {
  std::uint64_t found = 0;
  std::uint64_t previous = 0;
  for (std::uint64_t page = range.begin / page_size() * page_size(); page < range.end;
       page += page_size()) {
    const VmBytes bytes{memory, page, page_size()};
    for (std::uint64_t at = std::max(page, range.begin);
         at < std::min(page + page_size(), range.end); at += 8) {
      const std::uint64_t word = bytes.at(at - page);
      if (std::exchange(previous, word) == word && word == at - 24)
        found = at - 8 - 16 * (kBins - 1);
    }
  }
  return found;
}

// In `mp_`, that sum and its peak come before the start of the main heap. Old versions have a zero
// between.
std::optional<std::uint64_t> find_mapped_bytes(const Memory& memory, AddressRange data,
                                               std::uint64_t main_heap) {
  for (std::uint64_t page = data.begin; page < data.end; page += page_size()) {
    const VmBytes bytes{memory, page, page_size()};
    for (std::uint64_t at = 24; bytes && at < page_size(); at += 8) {
      if (bytes.at(at) != main_heap) continue;
      const std::uint64_t peak_at = at - (bytes.at(at - 8) == 0 ? 16 : 8), peak = bytes.at(peak_at),
                          sum = bytes.at(peak_at - 8);
      if (peak != 0 && sum <= peak && (sum | peak) % page_size() == 0) return sum;
    }
  }
  return std::nullopt;
}

class ArenaReader {
 public:
  ArenaReader(const Memory& memory, Nanos deadline, MallocArenas& out)
      : memory_(memory), deadline_(deadline), out_(out) {}

  void read(std::uint64_t bins) {
    const VmBytes heads{memory_, bins, 16 * kBins};
    const std::uint64_t top = pointer_at(memory_, bins - 16);
    add(top, pointer_at(memory_, top + 8) & ~kSizeFlags);
    for (std::uint64_t i = 0; i < kBins; ++i) {
      const std::uint64_t bin = bins + 16 * i - 16;
      if (heads.at(16 * i) != bin && !read_bin(bin) && !read_bin(bin) && !read_bin(bin))
        out_.is_partial = true;
    }
    for (std::uint64_t i = 0; i < kFastBins; ++i)
      read_fast_bin(pointer_at(memory_, bins - 16 - 8 * (kFastBins - i)), 32 + 16 * i);
  }

 private:
  [[nodiscard]] bool is_in_heap(std::uint64_t chunk, std::uint64_t size) const {
    const std::span<const AddressRange> heaps{out_.heaps};
    const auto heap = first_after(heaps, chunk);
    return heap != heaps.end() && heap->contains(chunk) && size <= heap->end - chunk;
  }

  bool add(std::uint64_t chunk, std::uint64_t size) {
    if (!is_in_heap(chunk, size)) return false;
    out_.free.push_back({chunk, chunk + size});
    return now() < deadline_;
  }

  // False if the list changed on the way. A chunk that is added twice counts once.
  bool read_bin(std::uint64_t bin) {
    for (std::uint64_t previous = bin, at = pointer_at(memory_, bin + 16); at != bin;) {
      const auto chunk = memory_.get<Chunk>(at);
      if (!chunk || chunk->previous != previous || !add(at, chunk->size())) return false;
      previous = std::exchange(at, chunk->next);
    }
    return true;
  }

  void read_fast_bin(std::uint64_t at, std::uint64_t size) {
    for (auto chunk = memory_.get<Chunk>(at); chunk && chunk->size() == size && add(at, size);
         chunk = memory_.get<Chunk>(at)) {
      // From glibc 2.32, a link is masked with its own address.
      at = is_in_heap(chunk->next, size) ? chunk->next : chunk->next ^ (at + 16) >> 12;
    }
  }

  const Memory& memory_;
  Nanos deadline_;
  MallocArenas& out_;
};

bool may_have_main_arena(const MemoryMapping& mapping, const MemoryMapping& program) {
  constexpr std::uint64_t kMostData = 1 << 20;
  const std::string_view name = base_name(mapping.path);
  return mapping.is_writable && !mapping.is_anonymous() && mapping.range.size() <= kMostData &&
         (name.starts_with("libc.so") || name.starts_with("libc-") ||
          mapping.inode == program.inode);
}

}  // namespace

MallocArenas MallocArenas::read(const Memory& memory, const ResidentPages& pages, Nanos deadline) {
  constexpr std::uint64_t kArenaSize = 2200, kLargestHeader = 64;
  MallocArenas arenas;
  std::set<std::uint64_t> all_bins;
  const auto program = std::ranges::find_if(pages.mappings, [](const MemoryMapping& each) {
    return each.path.starts_with('/') && !each.is_shared;
  });
  const auto main_heap = std::ranges::find(pages.mappings, "[heap]", &MemoryMapping::path);
  for (const MemoryMapping& mapping : pages.mappings) {
    if (now() > deadline) break;
    if (mapping.path == "[heap]") arenas.heaps.push_back(mapping.range);
    if (program != pages.mappings.end() && may_have_main_arena(mapping, *program)) {
      const std::uint64_t bins = find_bins(memory, mapping.range);
      all_bins.insert(bins);
      if (bins != 0 && main_heap != pages.mappings.end())
        arenas.mapped_bytes =
            find_mapped_bytes(memory, mapping.range, main_heap->range.begin).value_or(UINT64_MAX);
    }
    if (!mapping.is_anonymous() || !mapping.is_writable) continue;
    for (std::uint64_t at = (mapping.range.begin + kHeapSize - 1) / kHeapSize * kHeapSize;
         at < mapping.range.end && now() < deadline; at += kHeapSize) {
      const auto heap = memory.get<HeapHeader>(at);
      if (!heap || heap->arena % kHeapSize - sizeof(HeapHeader) > kLargestHeader ||
          heap->previous % kHeapSize != 0 || heap->size == 0 || heap->size % page_size() != 0 ||
          heap->size > heap->writable_size || heap->writable_size > kHeapSize) {
        continue;
      }
      arenas.heaps.push_back({at, at + heap->writable_size});
      arenas.free.push_back({at + heap->size, at + heap->writable_size});
      if (heap->previous == 0)
        all_bins.insert(find_bins(memory, {heap->arena, heap->arena + kArenaSize}));
    }
  }
  all_bins.erase(0);
  ArenaReader reader{memory, deadline, arenas};
  for (const std::uint64_t bins : all_bins) reader.read(bins);
  arenas.is_partial |= now() > deadline;
  return arenas;
}

std::vector<AddressRange> find_mapped_chunks(const Memory& memory, const ResidentPages& pages,
                                             std::span<const AddressRange> unknown,
                                             std::uint64_t mapped_bytes, Nanos deadline) {
  const std::uint64_t page = page_size();
  std::vector<AddressRange> chunks, left;
  const auto size_of_chunk_at = [&](std::uint64_t at) -> std::uint64_t {
    const MemoryMapping* mapping = pages.mapping_at(at);
    const Chunk chunk = memory.get<Chunk>(at).value_or(Chunk{});
    return chunk.previous_size == 0 && chunk.size_and_flags % page == kIsMapped &&
                   chunk.size() <= mapping->range.end - at
               ? chunk.size()
               : 0;
  };
  // Most follow a gap or each other, so those come first.
  std::uint64_t at = 0;
  for (const AddressRange& range : unknown) {
    at = std::max(at, (range.begin + page - 1) / page * page);
    for (std::uint64_t size = 0;
         at < range.end && now() < deadline && (size = size_of_chunk_at(at)) != 0; at += size)
      chunks.push_back({at, at + size});
    left.push_back({at + page, range.end});
  }
  std::ranges::sort(left, {}, &AddressRange::size);
  std::uint64_t found = 0;
  for (const AddressRange& chunk : chunks) found += chunk.size();
  for (const AddressRange& range : left) {
    for (at = range.begin; at < range.end && found < mapped_bytes && now() < deadline;) {
      const std::uint64_t size = size_of_chunk_at(at);
      found += size;
      if (size != 0) chunks.push_back({at, at + size});
      at += std::max(size, page);
    }
  }
  return chunks;
}

}  // namespace jvmbpf
