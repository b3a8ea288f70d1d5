#include "symbolizer/elf/function_bounds.h"

#include <array>
#include <cstring>

namespace jvmbpf {

// Assemblers write a function's start in 4 bytes relative to the field, and then its size in 4. An
// entry in another encoding points outside the code when read so, and is left out.
RangeIndex read_function_bounds(const ElfFile& file) {
  struct Entry {
    std::uint32_t length;
    std::uint32_t cie;  // 0 if this entry is a CIE itself.
    std::int32_t start;
    std::uint32_t size;
  };
  constexpr std::uint64_t kMaxSectionBytes = 128 << 20;

  RangeIndex functions{file};
  const ElfFile::Section* section = file.section(".eh_frame");
  if (section == nullptr) return functions;
  const Elf64_Shdr& header = section->header;
  const auto is_code = [&](std::uint64_t start, std::uint64_t size) {
    return std::ranges::any_of(file.segments(), [&](const Elf64_Phdr& segment) {
      return segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0 &&
             start >= segment.p_vaddr && start + size <= segment.p_vaddr + segment.p_memsz;
    });
  };

  const std::uint64_t end = std::min(header.sh_size, kMaxSectionBytes);
  std::array<char, 16384> piece;
  std::uint64_t piece_start = 0;
  std::uint64_t piece_end = 0;
  Entry entry{};
  for (std::uint64_t at = 0; at + sizeof(entry) <= end; at += sizeof(entry.length) + entry.length) {
    if (at + sizeof(entry) > piece_end) {
      piece_start = at;
      piece_end = std::min(end, at + piece.size());
      if (!file.read(FileOffset{header.sh_offset + at}, piece.data(), piece_end - at)) break;
    }
    std::memcpy(&entry, &piece[at - piece_start], sizeof(entry));
    if (entry.length == 0) break;
    const std::uint64_t start = header.sh_addr + at + offsetof(Entry, start) + entry.start;
    if (entry.cie != 0 && is_code(start, entry.size)) functions.add(start, entry.size);
  }
  functions.sort();
  return functions;
}

}  // namespace jvmbpf
