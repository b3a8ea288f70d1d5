#include "symbolizer/elf/function_bounds.h"

#include <unistd.h>

#include <array>
#include <cstring>

namespace jvmbpf {
namespace {

// A file with no section headers points to it from .eh_frame_hdr. An empty entry then ends it.
std::optional<Elf64_Shdr> find_eh_frame(const ElfFile& file) {
  struct Header {
    std::uint8_t version, pointer_encoding, count_encoding, table_encoding;
    std::int32_t pointer;
  };
  constexpr std::uint8_t kRelativeInFourBytes = 0x1b;
  if (const ElfFile::Section* section = file.section(".eh_frame")) return section->header;
  for (const Elf64_Phdr& segment : file.segments()) {
    if (segment.p_type != PT_GNU_EH_FRAME) continue;
    const auto header = file.read<Header>(segment.p_offset);
    if (!header || header->pointer_encoding != kRelativeInFourBytes) break;
    const std::uint64_t address = segment.p_vaddr + offsetof(Header, pointer) + header->pointer;
    const auto offset = file.to_file_offset(ElfAddr{address});
    if (!offset) break;
    return Elf64_Shdr{.sh_addr = address, .sh_offset = raw(*offset), .sh_size = UINT64_MAX};
  }
  return std::nullopt;
}

}  // namespace

// Assemblers write a function's start in 4 bytes, relative to the field or not, and then its size
// in 4. An entry in another encoding points outside the code when read so, and is left out.
RangeIndex read_function_bounds(const ElfFile& file) {
  struct Entry {
    std::uint32_t length;
    std::uint32_t cie;  // 0 if this entry is a CIE itself.
    std::int32_t start;
    std::uint32_t size;
  };
  constexpr std::uint64_t kMaxSectionBytes = 128 << 20;

  RangeIndex functions{file};
  const auto section = find_eh_frame(file);
  if (!section) return functions;
  const Elf64_Shdr& header = *section;
  const auto is_code = [&](std::uint64_t start, std::uint64_t size) {
    return std::ranges::any_of(file.segments(), [&](const Elf64_Phdr& segment) {
      return segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0 &&
             start >= segment.p_vaddr && start + size <= segment.p_vaddr + segment.p_memsz;
    });
  };

  const auto file_size = static_cast<std::uint64_t>(::lseek(file.fd().get(), 0, SEEK_END));
  const std::uint64_t end =
      std::min({header.sh_size, kMaxSectionBytes, file_size - header.sh_offset});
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
    if (entry.cie == 0) continue;
    if (is_code(start, entry.size)) {
      functions.add(start, entry.size);
    } else if (is_code(static_cast<std::uint32_t>(entry.start), entry.size)) {
      functions.add(static_cast<std::uint32_t>(entry.start), entry.size);
    }
  }
  functions.sort();
  return functions;
}

}  // namespace jvmbpf
