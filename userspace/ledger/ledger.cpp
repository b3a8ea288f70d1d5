// Neighbouring anonymous mappings merge, so owners are ranges of addresses, which are cut against
// one list of resident pages.

#include "userspace/ledger/ledger.h"

#include <fcntl.h>

#include <bit>

#include "base/careful_io.h"
#include "base/clock.h"
#include "base/file.h"
#include "symbolizer/elf/libc_roots.h"
#include "symbolizer/hotspot/memory/direct_buffers.h"
#include "symbolizer/hotspot/memory/jvm_areas.h"
#include "symbolizer/hotspot/running_jvm.h"
#include "symbolizer/hotspot/thread_names.h"
#include "userspace/ledger/claims.h"
#include "userspace/ledger/glibc_malloc.h"
#include "userspace/profile/memory_owners.h"
#include "userspace/profile/pool_name.h"
#include "userspace/system/procfs.h"

namespace jvmbpf {
namespace {

constexpr Nanos kTimeForPages = 10 * kSecond;
constexpr Nanos kTimeForList = 400 * kMillisecond;  // Of chunks or buffers, which take a read each.

template <typename Predicate>
std::vector<Claims::Claim> mappings_where(const ResidentPages& pages, const Predicate& keeps) {
  std::vector<Claims::Claim> claims;
  for (const MemoryMapping& mapping : pages.mappings) {
    if (keeps(mapping))
      claims.push_back({mapping.range, mapping.is_anonymous()
                                           ? ""
                                           : std::string{without_deleted_suffix(mapping.path)}});
  }
  return claims;
}

bool is_heap_of_zgc(const MemoryMapping& mapping) {
  return mapping.path.starts_with("/memfd:java_heap");
}

bool is_shared_memory(const MemoryMapping& mapping) {
  return mapping.is_shared &&
         std::ranges::any_of(std::array{"/memfd:", "/dev/shm/", "/SYSV", "/dev/zero", "[anon"},
                             [&](const char* start) { return mapping.path.starts_with(start); });
}

// The kernel counts a page once for each place where it is mapped.
std::vector<AddressRange> mapped_again(const ResidentPages& pages) {
  struct Piece {
    std::pair<std::uint64_t, std::uint64_t> file;
    std::uint64_t offset, address, size;
  };
  std::vector<Piece> pieces;
  const std::span<const AddressRange> runs{pages.runs};
  for (const MemoryMapping& mapping : pages.mappings) {
    const auto [begin, end] = mapping.range;
    for (auto run = first_after(runs, begin);
         mapping.is_shared && run != runs.end() && run->begin < end; ++run) {
      const std::uint64_t from = std::max(run->begin, begin);
      pieces.push_back({{mapping.device, mapping.inode},
                        mapping.offset + from - begin,
                        from,
                        std::min(run->end, end) - from});
    }
  }
  std::ranges::stable_sort(pieces, {}, [](const Piece& each) {
    return std::pair{each.file, each.offset};
  });
  std::vector<AddressRange> again;
  std::map<std::pair<std::uint64_t, std::uint64_t>, std::uint64_t> seen_until;
  for (const Piece& piece : pieces) {
    std::uint64_t& seen = seen_until[piece.file];
    if (seen > piece.offset)
      again.push_back({piece.address, piece.address + std::min(seen - piece.offset, piece.size)});
    seen = std::max(seen, piece.offset + piece.size);
  }
  return again;
}

// Empty for glibc's.
std::string_view other_allocator(const ResidentPages& pages) {
  for (const auto& [file, name] :
       {std::pair<std::string_view, std::string_view>{"libjemalloc", "jemalloc"},
        {"libtcmalloc", "tcmalloc"},
        {"libmimalloc", "mimalloc"}}) {
    if (std::ranges::any_of(pages.mappings, [file = file](const MemoryMapping& each) {
          return base_name(each.path).starts_with(file);
        }))
      return name;
  }
  return std::ranges::any_of(pages.mappings, is_musl, &MemoryMapping::path) ? "musl malloc" : "";
}

// Netty doesn't list its blocks, but they are powers of two. Gives the bytes that it has left.
std::uint64_t give_nettys_chunks(std::span<const AddressRange> chunks, std::uint64_t bytes,
                                 Claims& claims) {
  constexpr std::uint64_t kSmallest = 1 << 20;
  std::vector<AddressRange> taken;
  for (const AddressRange& chunk : chunks) {
    const std::uint64_t size = chunk.size() - page_size();
    if (!std::has_single_bit(size) || size < kSmallest || size > bytes) continue;
    taken.push_back(chunk);
    bytes -= size;
  }
  claims.give(owner::kDirectBuffers, taken);
  return bytes;
}

// The rest of the anonymous memory. Returns the bytes that have been unmapped since the scan: a
// block that was freed meanwhile has no header left to tell whose it was.
std::uint64_t give_to_malloc(Pid pid, const Memory& memory, const ResidentPages& pages,
                             DirectBuffers::Found buffers, Claims& claims, Ledger& ledger) {
  claims.give(owner::kDirectBuffers, buffers.listed);
  const std::string_view other = other_allocator(pages);
  if (other.empty()) {
    const MallocArenas arenas = MallocArenas::read(memory, pages, now() + kTimeForList);
    claims.give(owner::kMallocFree, arenas.free);
    claims.give(owner::kMallocInUse, arenas.heaps);
    if (arenas.is_partial)
      ledger.notes.emplace_back(
          "\"malloc free but kept\" is partial, and the rest of it counts as in use");
    const Nanos deadline = now() + 5 * kTimeForList;
    const auto chunks =
        find_mapped_chunks(memory, pages, claims.left(), arenas.mapped_bytes, deadline);
    if (now() > deadline)
      ledger.notes.emplace_back("\"other anonymous\" may have large blocks of malloc");
    buffers.nettys = give_nettys_chunks(chunks, buffers.nettys, claims);
    claims.give(owner::kMallocInUse, chunks);
  } else {
    ledger.notes.push_back("\"" + std::string{other} +
                           "\" is all anonymous memory that has no other owner, free or in use");
  }
  const std::uint64_t gone = claims.drop(unmapped_ranges(pid));
  claims.give(other.empty() ? owner::kAnonymous : other, std::vector{claims.left()});
  std::uint64_t& in_use = ledger.owners[other.empty() ? owner::kMallocInUse : other];
  const std::uint64_t unlisted = std::min(buffers.unlisted + buffers.nettys, in_use);
  in_use -= unlisted;
  ledger.owners[owner::kDirectBuffers] += unlisted;
  return gone;
}

std::uint64_t accessible_in(std::span<const AddressRange> ranges, const ResidentPages& pages) {
  std::uint64_t bytes = 0;
  for (const AddressRange& range : ranges) {
    for (const MemoryMapping& mapping : pages.mappings) {
      if (mapping.is_accessible)
        bytes += AddressRange{std::max(range.begin, mapping.range.begin),
                              std::min(range.end, mapping.range.end)}
                     .size();
    }
  }
  return bytes;
}

std::uint64_t bytes_in_status(std::string_view status, std::string_view key) {
  return number_after(status, key).value_or(0) * 1024;
}

}  // namespace

class LedgerReader::JvmOwners {
 public:
  JvmOwners(RunningJvm jvm, std::string libjvm_path, const ResidentPages& pages)
      : jvm_(std::move(jvm)),
        libjvm_path_(std::move(libjvm_path)),
        areas_(
            JvmAreas::find(jvm_.vm(), jvm_.memory(), ResidentMemory{jvm_.memory(), pages, true})) {
    // They are known by their sizes alone, so one that reaches into a file or a gap is none.
    std::erase_if(areas_.collector_tables,
                  [&](AddressRange table) { return !pages.is_anonymous(table); });
  }

  // Null unless it is a HotSpot that has started.
  static std::unique_ptr<JvmOwners> find(Pid pid, const ResidentPages& pages) {
    if (std::ranges::none_of(pages.mappings, [](const MemoryMapping& each) {
          return base_name(each.path).starts_with("libjvm.so");
        }))
      return nullptr;
    const auto maps = read_file_carefully(AT_FDCWD, proc_path(pid, "maps"), kDefaultReadLimit);
    const auto mappings = maps ? JvmMappings::find(*maps) : std::nullopt;
    if (!mappings) return nullptr;
    auto jvm = RunningJvm::open(pid, *mappings);
    return jvm ? std::make_unique<JvmOwners>(std::move(*jvm), mappings->libjvm_path, pages)
               : nullptr;
  }

  void give_areas(const ResidentPages& pages, Claims& claims, Ledger& ledger) const {
    claims.give(owner::kHeap, {&areas_.heap, 1});
    claims.give(owner::kHeap, mappings_where(pages, is_heap_of_zgc));
    claims.give(owner::kCodeCache, areas_.code_cache);
    claims.give(owner::kSharedClasses, {&areas_.shared_classes, 1});
    claims.give(owner::kMetaspace, areas_.metaspace(jvm_.memory()));
    claims.give(owner::kCollectorTables, areas_.collector_tables);
    claims.give(owner::kFiles, {Claims::Claim{jvm_.vm().zeroed_variables(), libjvm_path_}});
    ledger.parts.erase(owner::kHeap);
    if (areas_.heap.size() != 0)
      ledger.committed[owner::kHeap] = accessible_in({&areas_.heap, 1}, pages);
    ledger.committed[owner::kCodeCache] = accessible_in(areas_.code_cache, pages);
    const auto flag = [&](const char* name) {
      return jvm_.vm().flag<std::uint64_t>(jvm_.memory(), name).value_or(0);
    };
    ledger.maximum[owner::kHeap] = flag("MaxHeapSize");
    ledger.maximum[owner::kCodeCache] = flag("ReservedCodeCacheSize");
    std::map<std::uint64_t, std::uint64_t> tables;
    for (const AddressRange& table : areas_.collector_tables) tables[table.begin] = table.size();
    for (const auto& [start, size] : tables) ledger.maximum[owner::kCollectorTables] += size;
  }

  std::optional<DirectBuffers::Found> direct_buffers() {
    if (!names_) {
      auto names = JavaThreadNames::create(jvm_.vm(), jvm_.memory());
      const auto layout = NameLayout::read(jvm_.vm(), jvm_.memory());
      if (!names || !layout) return DirectBuffers::Found{};
      names_.emplace(std::move(*names));
      buffers_.emplace(objects_.emplace(jvm_.vm(), jvm_.memory(), *layout, names_->layout()));
    }
    return buffers_->read(now() + kTimeForList);
  }

  std::optional<std::string> thread_name(std::uint32_t inner_tid, std::string_view comm) {
    return names_ ? names_->name(inner_tid, comm) : std::nullopt;
  }

 private:
  RunningJvm jvm_;
  std::string libjvm_path_;
  JvmAreas areas_;
  std::optional<JavaThreadNames> names_;
  std::optional<JavaObjects> objects_;
  std::optional<DirectBuffers> buffers_;
};

std::optional<std::uint64_t> resident_bytes(Pid pid) {
  const auto status = read_file(proc_path(pid, "status"));
  if (!status || !number_after(*status, "VmRSS:")) return std::nullopt;
  return bytes_in_status(*status, "VmRSS:") + bytes_in_status(*status, "HugetlbPages:");
}

LedgerReader::LedgerReader(Pid pid, ProcessMemory memory, Fd pagemap)
    : pid_(pid), memory_(std::move(memory)), pagemap_(std::move(pagemap)) {}
LedgerReader::LedgerReader(LedgerReader&& other) noexcept = default;
LedgerReader::~LedgerReader() = default;

Result<LedgerReader> LedgerReader::open(Pid pid) {
  TRY_VALUE(memory, ProcessMemory::open(pid));
  TRY_VALUE(pagemap, open_carefully(AT_FDCWD, proc_path(pid, "pagemap"), O_RDONLY));
  return LedgerReader{pid, std::move(memory), std::move(pagemap)};
}

std::string LedgerReader::pool_of(Pid tid, const ThreadStack& stack) const {
  auto comm = read_file(proc_path(tid, "comm"));
  const std::string name = comm ? comm->substr(0, comm->rfind('\n')) : "";
  return pool_name(jvm_ ? jvm_->thread_name(stack.inner_tid, name).value_or(name) : name);
}

Result<Ledger> LedgerReader::read(Wanted wanted) {
  Ledger ledger{.time = now()};
  const auto rss_before = resident_bytes(pid_);
  TRY_VALUE(pages, ResidentPages::read(pid_, pagemap_, now() + kTimeForPages));
  const auto rss_after = resident_bytes(pid_);
  const ResidentMemory memory{memory_, pages};
  if (!jvm_ && !pages.is_partial) jvm_ = JvmOwners::find(pid_, pages);
  const auto buffers = jvm_ ? jvm_->direct_buffers() : DirectBuffers::Found{};
  if (!buffers)
    ledger.notes.emplace_back(
        "direct buffers count as malloc's, since the heap was being collected: run it again");
  if (pages.is_partial)
    ledger.notes.emplace_back(
        "its page tables are too large to read, and what was not reached is unexplained");
  ledger.is_comparable = buffers && !pages.is_partial;

  Claims claims{pages.runs, wanted, ledger};
  claims.give(owner::kMappedAgain, mapped_again(pages));
  if (jvm_) jvm_->give_areas(pages, claims, ledger);
  find_thread_stacks(pid_, memory, pages, stacks_);
  std::vector<Claims::Claim> stacks;
  for (const auto& [tid, stack] : stacks_) {
    stacks.push_back({stack.range, wanted.parts ? pool_of(tid, stack) : ""});
    if (wanted.ranges) ledger.stacks.push_back(stack.range);
  }
  claims.give(owner::kStacks, std::move(stacks));
  claims.give(owner::kShared, mappings_where(pages, is_shared_memory));
  claims.give(owner::kFiles, mappings_where(pages, [](const MemoryMapping& each) {
                return !each.is_anonymous();
              }));
  const std::uint64_t gone =
      give_to_malloc(pid_, memory, pages, buffers.value_or(DirectBuffers::Found{}), claims, ledger);
  std::ranges::sort(ledger.ranges, {},
                    [](const Ledger::OwnedRange& each) { return each.range.begin; });
  std::ranges::sort(ledger.stacks, {}, &AddressRange::begin);

  // The reads of one that has ended meanwhile have failed without a word.
  const auto status = read_file(proc_path(pid_, "status"));
  const bool is_readable = pages.runs.empty()
                               ? pages.is_partial
                               : memory_.get<char>(pages.runs.back().end - 1).has_value();
  if (!rss_before || !rss_after || !status || !is_readable) return Error{"it has ended"};
  ledger.swap = bytes_in_status(*status, "VmSwap:");
  std::erase_if(ledger.owners, [](const auto& each) { return each.second == 0; });
  for (const auto& [name, bytes] : ledger.owners) ledger.rss += bytes;
  // What came or went during the scan is not missing.
  const std::uint64_t counted =
      std::max(std::min(*rss_before, *rss_after), ledger.rss + gone) - gone;
  ledger.owners[owner::kUnexplained] = counted - ledger.rss;
  ledger.rss = counted;
  return ledger;
}

}  // namespace jvmbpf
