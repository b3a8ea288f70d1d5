// As in Linux's tools/perf/Documentation/jitdump-specification.txt.

#include "symbolizer/jit/jit_dump.h"

#include <sys/stat.h>

#include <algorithm>
#include <array>

#include "base/clock.h"
#include "base/file.h"
#include "symbolizer/jit/record_reader.h"

namespace jvmbpf {
namespace {

struct DumpHeader {
  std::uint32_t magic, version, size, machine, padding, pid;
  std::uint64_t time, flags;
};
// Both kinds that tell of code begin like this.
struct DumpRecord {
  std::uint32_t kind, size;
  Nanos time;
  std::uint32_t pid, tid;
  std::uint64_t mapped_at;
};
struct CodeLoad {
  DumpRecord record;
  std::uint64_t start, size, index;  // Then come the name and the code.
};
struct CodeMove {
  DumpRecord record;
  std::uint64_t from, to, size, index;
};

constexpr std::uint32_t kDumpMagic = 0x4a695444, kCodeLoad = 0, kCodeMove = 1;
constexpr std::uint32_t kShortestRecord = 16;
constexpr std::uint64_t kHasHardwareClock = 1;
constexpr std::size_t kDumpPiece = 64 << 10, kMostPiecesAtOnce = 4096, kLongestDumpName = 2048;

}  // namespace

bool is_jit_dump(std::string_view path) {
  return path.ends_with(".dump") && base_name(path).starts_with("jit-");
}

bool JitDump::read_header() {
  const std::string bytes = read_at(file_, 0, sizeof(DumpHeader));
  const auto header = RecordReader{bytes}.take<DumpHeader>();
  if (header.magic != kDumpMagic || header.size < sizeof(header)) return false;
  has_our_clock_ = (header.flags & kHasHardwareClock) == 0;
  consumed_ = header.size;
  return true;
}

void JitDump::take_record(std::string_view start) {
  const auto load = RecordReader{start}.take<CodeLoad>();
  const auto add = [&](std::uint64_t address, std::uint64_t size, std::uint64_t offset) {
    // One from the future was timed by another clock after all.
    const Nanos since = has_our_clock_ && load.record.time <= now() ? load.record.time : 0;
    if (address + size > address) ranges_.add(address, {address + size, offset, since});
  };
  if (load.record.kind == kCodeLoad) add(load.start, load.size, consumed_);
  if (load.record.kind != kCodeMove) return;
  const auto move = RecordReader{start}.take<CodeMove>();
  if (const auto* moved = ranges_.find(move.from)) add(move.to, move.size, moved->second.offset);
}

void JitDump::refresh() {
  struct stat status {};
  if (::fstat(file_.get(), &status) != 0 || (consumed_ == 0 && !read_header())) return;
  const auto size = static_cast<std::uint64_t>(status.st_size);
  for (std::size_t pieces = 0; consumed_ < size && pieces < kMostPiecesAtOnce; ++pieces) {
    const std::uint64_t piece_start = consumed_;
    const std::string piece = read_at(file_, piece_start, std::min(kDumpPiece, size - piece_start));
    do {
      const std::string_view rest = std::string_view{piece}.substr(consumed_ - piece_start);
      const auto record = RecordReader{rest}.take<std::array<std::uint32_t, 2>>();
      // A writer's buffer ends anywhere, and the rest comes later.
      if (record[1] < kShortestRecord || record[1] > size - consumed_) return;
      take_record(rest.substr(0, record[1]));
      consumed_ += record[1];
    } while (consumed_ + sizeof(CodeMove) <= piece_start + piece.size());
  }
}

// The record of other code at the same place may still be in the writer's buffer. A JIT also
// patches its code, so some bytes may differ. A process that has ended has written all.
bool JitDump::was_replaced(std::uint64_t start, std::string_view code) const {
  std::string live(code.size(), '\0');
  if (!memory_ || !memory_->read(VirtAddr{start}, live.data(), live.size())) return false;
  std::size_t different = 0;
  for (std::size_t i = 0; i < code.size(); ++i) different += code[i] != live[i];
  return different > code.size() / 4;
}

std::optional<FrameId> JitDump::frame_at(VirtAddr address, Nanos time) {
  if (const Nanos start = now(); start >= next_reading_) {
    refresh();
    next_reading_ = start + 10 * (now() - start);  // However fast the file grows.
  }
  CodeRanges::Entry* entry = ranges_.find(raw(address));
  if (entry == nullptr) return std::nullopt;
  CodeRanges::Range& range = entry->second;
  if (range.since > time) return std::nullopt;
  if (range.frame && time <= range.checked) return range.frame;
  range.checked = now();
  const std::string bytes = read_at(file_, range.offset + sizeof(CodeLoad), kLongestDumpName);
  const std::string_view name = bytes.c_str();
  const std::string_view code =
      std::string_view{bytes}.substr(std::min(name.size() + 1, bytes.size()));
  if (name.empty() || was_replaced(entry->first, code.substr(0, range.end - entry->first)))
    return range.frame = std::nullopt;
  return range.frame = frames_.intern({.name = name, .kind = FrameKind::kC2});
}

}  // namespace jvmbpf
