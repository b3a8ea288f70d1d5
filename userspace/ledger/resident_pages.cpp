// Not from smaps, which holds the process's map lock for a whole mapping on older kernels, and
// can't tell apart the owners of one mapping.

#include "userspace/ledger/resident_pages.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <thread>

#include "base/careful_io.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/stand_in.h"
#include "userspace/system/procfs.h"

namespace jvmbpf {
namespace {

// Documentation/admin-guide/mm/pagemap.rst
constexpr std::uint64_t kPresent = std::uint64_t{1} << 63, kOfFile = std::uint64_t{1} << 61,
                        kExclusive = std::uint64_t{1} << 56,
                        kFrameNumber = (std::uint64_t{1} << 55) - 1;

std::vector<MemoryMapping> parse_mappings(std::string_view maps) {
  std::vector<MemoryMapping> mappings;
  while (!maps.empty()) {
    const MapsLine line = take_maps_line(maps);
    MemoryMapping mapping;
    mapping.range = {line.begin, line.end};
    mapping.offset = line.offset;
    // One that changes while they are listed can come twice.
    if (!mappings.empty() && mapping.range.begin < mappings.back().range.end) {
      mapping.offset += mappings.back().range.end - mapping.range.begin;
      mapping.range.begin = mappings.back().range.end;
    }
    mapping.is_accessible = !line.access.starts_with("---");
    mapping.is_writable = line.has('w');
    mapping.is_shared = line.has('s');
    mapping.device = line.device;
    mapping.inode = line.inode;
    mapping.path = line.path;
    if (mapping.range.size() != 0) mappings.push_back(std::move(mapping));
  }
  return mappings;
}

Result<ErrandOutput> read_pagemap(const ErrandInput& input) {
  std::string bytes(input.amount, '\0');
  const ssize_t size =
      ::pread(input.fd, bytes.data(), bytes.size(), static_cast<off_t>(input.position));
  if (size < 0) return Error::from_errno("cannot read the page tables");
  bytes.resize(size);
  return ErrandOutput{std::move(bytes)};
}

// Memory that was only read maps this page, which is nobody's. 0 if the kernel hides the numbers.
std::uint64_t frame_of_zero_page() {
  std::uint64_t entry = 0;
  void* page =
      ::mmap(nullptr, page_size(), PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
  const auto pagemap = open_read_only("/proc/self/pagemap");
  if (pagemap &&
      ::pread(pagemap->get(), &entry, sizeof(entry),
              static_cast<off_t>(reinterpret_cast<std::uintptr_t>(page) / page_size() * 8)) < 0)
    entry = 0;
  ::munmap(page, page_size());
  return entry & kFrameNumber;
}

bool is_resident(std::uint64_t entry, const MemoryMapping& mapping) {
  static const std::uint64_t kZeroPage = frame_of_zero_page();
  if ((entry & kPresent) == 0) return false;
  if ((entry & kOfFile) != 0) return !mapping.is_anonymous();  // The huge zero page.
  return (entry & kExclusive) != 0 || (entry & kFrameNumber) != kZeroPage;
}

}  // namespace

std::uint64_t page_size() {
  static const auto kSize = static_cast<std::uint64_t>(::getpagesize());
  return kSize;
}

Result<ResidentPages> ResidentPages::read(Pid pid, const Fd& pagemap, Nanos deadline) {
  constexpr std::uint64_t kPiece = 32 << 20, kLargestGuard = 64 << 10, kMostRuns = 2'000'000;
  constexpr Nanos kLongestTurn = 300 * kMicrosecond;
  TRY_VALUE(maps, read_file_carefully(AT_FDCWD, proc_path(pid, "maps"), kDefaultReadLimit));
  ResidentPages pages{parse_mappings(maps)};
  const std::uint64_t page = page_size();
  Nanos turn_began = now();
  for (const MemoryMapping& mapping : pages.mappings) {
    if ((!mapping.is_accessible && mapping.range.size() > kLargestGuard) ||
        mapping.path.starts_with("[v"))
      continue;
    for (std::uint64_t at = mapping.range.begin; at < mapping.range.end;) {
      pages.is_partial = now() > deadline || pages.runs.size() > kMostRuns;
      if (pages.is_partial) return pages;
      // Whoever waits for the map lock gets it now.
      if (now() > turn_began + kLongestTurn) {
        std::this_thread::sleep_for(std::chrono::microseconds{50});
        turn_began = now();
      }
      TRY_VALUE(piece,
                run_errand(read_pagemap, {pagemap.get(), "", at / page * 8,
                                          std::min(mapping.range.end - at, kPiece) / page * 8}));
      if (piece.bytes.empty()) return Error{"it has ended"};
      for (std::size_t i = 0; i < piece.bytes.size(); i += 8, at += page) {
        std::uint64_t entry = 0;
        std::memcpy(&entry, &piece.bytes[i], sizeof(entry));
        if (!is_resident(entry, mapping)) continue;
        if (pages.runs.empty() || pages.runs.back().end != at) pages.runs.push_back({at, at});
        pages.runs.back().end += page;
      }
    }
  }
  return pages;
}

std::vector<AddressRange> unmapped_ranges(Pid pid) {
  const auto maps = read_file_carefully(AT_FDCWD, proc_path(pid, "maps"), kDefaultReadLimit);
  std::vector<AddressRange> gaps;
  std::uint64_t end = 0;
  for (const MemoryMapping& mapping : parse_mappings(maps ? std::string_view{*maps} : ""))
    gaps.push_back({std::exchange(end, mapping.range.end), mapping.range.begin});
  return gaps;
}

bool ResidentPages::has(AddressRange range) const {
  const std::span<const AddressRange> all{runs};
  const auto run = first_after(all, range.begin);
  return run != all.end() && run->begin <= range.begin && range.begin <= range.end &&
         range.end <= run->end;
}

bool ResidentPages::is_anonymous(AddressRange range) const {
  while (range.size() != 0) {
    const MemoryMapping* next = mapping_at(range.begin);
    if (next == nullptr || !next->is_anonymous()) return false;
    range.begin = next->range.end;
  }
  return true;
}

const MemoryMapping* ResidentPages::mapping_at(std::uint64_t address) const {
  const auto found = std::ranges::upper_bound(
      mappings, address, {}, [](const MemoryMapping& each) { return each.range.end; });
  return found != mappings.end() && found->range.contains(address) ? &*found : nullptr;
}

bool ResidentMemory::read(VirtAddr address, void* out, std::size_t size) const {
  return pages_.has({raw(address), raw(address) + size}) &&
         (!is_anonymous_only_ || pages_.mapping_at(raw(address))->is_anonymous()) &&
         memory_.read(address, out, size);
}

}  // namespace jvmbpf
