#include "tests/fuzz/targets/patched_memory.h"

#include <algorithm>
#include <utility>

#include "symbolizer/jit/record_reader.h"
#include "tests/fuzz/targets/targets.h"

namespace jvmbpf::test {

PatchedMemory::PatchedMemory(const Memory& real, const std::vector<Extent>& pieces,
                             std::string_view patches)
    : real_(real) {
  constexpr std::size_t kMostPatches = 24;
  for (RecordReader reader{patches}; !reader.at_end() && changes_.size() < kMostPatches;) {
    const auto patch = reader.take<Patch>();
    const int kind = patch.kind % Patch::kKinds;
    const std::size_t width = kind == Patch::kPointAtPiece ? 8 : 1 << patch.width % 4;
    const Extent& piece = pieces[patch.piece % pieces.size()];
    const std::uint64_t address = piece.address + patch.offset * width % piece.size;
    std::uint64_t value = patch.value;
    if (kind == Patch::kAdd) value += real.get<std::uint64_t>(address).value_or(0);
    if (kind == Patch::kPointAtPiece) {
      value = pieces[(value & 0xffff) % pieces.size()].address - (value >> 16 & 0xf8);
    }
    std::string bytes = bytes_of(value).substr(0, width);
    for (int i = 0; i < patch.repeats; ++i) bytes.append(bytes, 0, width);
    changes_.push_back({address, bytes, kind == Patch::kUnreadable, patch.is_late % 2 != 0});
  }
}

bool PatchedMemory::read(VirtAddr address, void* out, std::size_t size) const {
  ++reads_;
  if (!real_.read(address, out, size)) return false;
  for (Change& change : changes_) {
    if (change.address >= raw(address) + size) continue;
    const std::uint64_t from = std::max(raw(address), change.address);
    if (from - change.address >= change.bytes.size()) continue;
    if (std::exchange(change.is_late, false)) continue;
    if (change.is_unreadable) return false;
    change.bytes.copy(static_cast<char*>(out) + (from - raw(address)), raw(address) + size - from,
                      from - change.address);
  }
  return true;
}

bool ListedMemory::read(VirtAddr address, void* out, std::size_t size) const {
  if (!real_.read(address, out, size)) return false;
  const Extent piece{raw(address), size};
  if (size > 0 && seen_.insert(piece).second) pieces_.push_back(piece);
  return true;
}

}  // namespace jvmbpf::test
