#include "symbolizer/elf/cfi_section.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <span>
#include <vector>

#include "symbolizer/elf/dwarf_cursor.h"

namespace jvmbpf {
namespace {

// A sparse file can claim any size at no cost to its owner.
constexpr std::uint64_t kMaxCfiSectionBytes = 128 << 20;
constexpr std::uint64_t kMaxCieBytes = 256;  // Compilers write about 24.
constexpr std::uint64_t kMaxFdeBytes = 256 << 10;
constexpr std::size_t kMaxKeptCies = 1024;
constexpr std::uint64_t kCfiPieceBytes = 16 << 10;

// A file with no section headers points to it from .eh_frame_hdr.
std::optional<Elf64_Shdr> find_eh_frame(const ElfFile& file) {
  if (const ElfFile::Section* section = file.section(".eh_frame")) return section->header;
  for (const Elf64_Phdr& segment : file.segments()) {
    if (segment.p_type != PT_GNU_EH_FRAME) continue;
    const auto header = file.read<std::array<char, 12>>(segment.p_offset);
    if (!header) break;
    DwarfCursor cursor{{header->data(), header->size()}, segment.p_vaddr};
    const auto encoding = static_cast<std::uint8_t>(cursor.bytes(4)[1]);
    const std::uint64_t address = cursor.pointer(encoding, file.is_64_bit());
    const auto offset = file.to_file_offset(ElfAddr{address});
    if (cursor.failed() || !offset) break;
    return Elf64_Shdr{
        .sh_addr = address, .sh_offset = raw(*offset), .sh_size = kMaxCfiSectionBytes};
  }
  return std::nullopt;
}

// False for a letter that is unknown, since what follows it then is too.
bool read_augmentation(std::string_view letters, DwarfCursor data, Cie& cie) {
  for (const char letter : letters) {
    if (letter == 'R') {
      cie.pointer_encoding = data.byte();
    } else if (letter == 'P') {
      data.number(data.byte(), cie.is_64_bit);
    } else if (letter == 'L') {
      data.byte();
    } else if (letter == 'S') {
      cie.is_signal_frame = true;
    } else if (letter != 'B' && letter != 'G') {  // arm64's second key, and its tagged stacks.
      return false;
    }
  }
  return !data.failed();
}

std::optional<Cie> parse_cie(std::string_view body, bool is_64_bit) {
  DwarfCursor cursor{body};
  Cie cie;
  cie.is_64_bit = is_64_bit;
  const std::uint8_t version = cursor.byte();
  const std::string_view letters = cursor.bytes(cursor.rest().find('\0'));
  cursor.bytes(version == 4 ? 3 : 1);  // The NUL, then the sizes of an address and a segment.
  cie.code_factor = cursor.uleb();
  cie.data_factor = cursor.sleb();
  cie.return_column = version == 1 ? cursor.byte() : cursor.uleb();
  cie.has_augmentation = letters.starts_with('z');
  const bool is_understood =
      cie.has_augmentation
          ? read_augmentation(letters.substr(1), DwarfCursor{cursor.bytes(cursor.uleb())}, cie)
          : letters.empty() || letters == "S";
  cie.is_signal_frame |= letters == "S";
  cie.instructions = cursor.rest();
  if (!is_understood || cursor.failed() || (version != 1 && version != 3 && version != 4)) {
    return std::nullopt;
  }
  return cie;
}

std::vector<Elf64_Phdr> code_segments_of(const ElfFile& file) {
  constexpr std::size_t kMaxCodeSegments = 16;
  std::vector<Elf64_Phdr> code;
  for (const Elf64_Phdr& segment : file.segments()) {
    const bool is_code = segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0;
    if (is_code && code.size() < kMaxCodeSegments) code.push_back(segment);
  }
  return code;
}

bool lies_in(std::span<const Elf64_Phdr> segments, const Fde& fde) {
  return std::ranges::any_of(segments, [&](const Elf64_Phdr& segment) {
    const std::uint64_t within = fde.start - segment.p_vaddr;
    return within <= segment.p_memsz && fde.size <= segment.p_memsz - within;
  });
}

}  // namespace

CfiSection CfiSection::eh_frame(const ElfFile& file) {
  CfiSection section{file};
  const auto file_size = static_cast<std::uint64_t>(::lseek(file.fd().get(), 0, SEEK_END));
  const auto header = find_eh_frame(file);
  if (!header || header->sh_size > kMaxCfiSectionBytes || header->sh_offset > file_size) {
    return section;
  }
  section.has_known_size_ = header->sh_type != SHT_NULL;
  section.address_ = header->sh_addr;
  section.file_offset_ = header->sh_offset;
  section.size_ = std::min(header->sh_size, file_size - header->sh_offset);
  return section;
}

CfiSection CfiSection::debug_frame(const ElfFile& file, std::string_view bytes) {
  CfiSection section{file};
  section.is_eh_frame_ = false;
  section.debug_frame_ = bytes;
  section.size_ = std::min<std::uint64_t>(bytes.size(), kMaxCfiSectionBytes);
  return section;
}

std::string_view CfiSection::bytes_at(std::uint64_t offset, std::uint64_t size) {
  if (offset >= size_) return {};
  size = std::min(size, size_ - offset);
  if (!is_eh_frame_) return debug_frame_.substr(offset, size);
  if (offset < piece_offset_ || offset + size > piece_offset_ + piece_.size()) {
    piece_offset_ = offset;
    piece_.resize(std::min(std::max(size, kCfiPieceBytes), size_ - offset));
    bytes_read_ += piece_.size();
    if (!file_->read(FileOffset{file_offset_ + offset}, piece_.data(), piece_.size())) {
      piece_.clear();
    }
  }
  return std::string_view{piece_}.substr(offset - piece_offset_, size);
}

std::optional<CfiSection::Entry> CfiSection::entry_at(std::uint64_t offset) {
  constexpr std::uint64_t kLongestHeading = 20;
  DwarfCursor cursor{bytes_at(offset, kLongestHeading), offset};
  std::uint64_t length = cursor.fixed<std::uint32_t>();
  const bool is_wide = length == UINT32_MAX;
  if (is_wide) length = cursor.fixed<std::uint64_t>();
  const std::uint64_t field = cursor.address();
  const std::uint64_t id = is_wide ? cursor.fixed<std::uint64_t>() : cursor.fixed<std::uint32_t>();
  if (cursor.failed() || length > size_ - field || field + length < cursor.address()) {
    return std::nullopt;
  }
  Entry entry{field + length, is_eh_frame_ ? field - id : id, cursor.address()};
  if (id == (is_eh_frame_ ? 0 : is_wide ? UINT64_MAX : UINT32_MAX)) entry.cie_offset.reset();
  return entry;
}

const Cie* CfiSection::cie_at(std::uint64_t offset) {
  if (cies_.size() >= kMaxKeptCies) cies_.clear();
  const auto [known, is_new] = cies_.try_emplace(offset);
  const auto entry = is_new ? entry_at(offset) : std::nullopt;
  if (entry && !entry->cie_offset && entry->end - entry->body <= kMaxCieBytes) {
    known->second = parse_cie(bytes_at(entry->body, entry->end - entry->body), file_->is_64_bit());
  }
  return known->second ? &*known->second : nullptr;
}

std::optional<Fde> CfiSection::read_fde(const Entry& entry, std::uint64_t most_bytes) {
  const Cie* cie = entry.cie_offset ? cie_at(*entry.cie_offset) : nullptr;
  if (cie == nullptr) return std::nullopt;
  DwarfCursor cursor{bytes_at(entry.body, std::min(entry.end - entry.body, most_bytes)),
                     address_ + entry.body};
  const std::uint64_t start = cursor.pointer(cie->pointer_encoding, cie->is_64_bit);
  const std::uint64_t size = cursor.number(cie->pointer_encoding, cie->is_64_bit);
  if (cie->has_augmentation) cursor.bytes(cursor.uleb());
  if (cursor.failed()) return std::nullopt;
  return Fde{cie, start, size, cursor.rest(), cursor.address()};
}

std::optional<Fde> CfiSection::fde_at(std::uint32_t offset) {
  const auto entry = entry_at(offset);
  if (!entry || entry->end - entry->body > kMaxFdeBytes) return std::nullopt;
  return read_fde(*entry, kMaxFdeBytes);
}

RangeIndex CfiSection::index_functions() {
  constexpr std::uint64_t kBytesBeforeInstructions = 64;
  RangeIndex functions{*file_};
  // Linkers move the entries of the code that they drop to address 0, from where they can reach
  // over real code. So nothing there is taken from .debug_frame, which keeps them.
  std::uint64_t dropped_end = 0;
  const std::vector<Elf64_Phdr> code = code_segments_of(*file_);
  // Entries that lead to and fro, or none at all, could make this take minutes.
  const std::uint64_t most_read = bytes_read_ + 4 * size_ + 64 * kCfiPieceBytes;
  int empty_entries_left = has_known_size_ ? 1024 : 0;
  for (std::uint64_t offset = 0; bytes_read_ <= most_read;) {
    const auto entry = entry_at(offset);
    if (!entry) {
      // An object file can bring its own end mark.
      constexpr std::string_view kEmptyEntry{"\0\0\0\0", 4};
      if (bytes_at(offset, kEmptyEntry.size()) != kEmptyEntry || empty_entries_left-- == 0) break;
      offset += kEmptyEntry.size();
      continue;
    }
    const auto fde = read_fde(*entry, kBytesBeforeInstructions);
    if (fde && fde->start <= 1 && !is_eh_frame_) {
      dropped_end = std::max(dropped_end, fde->start + fde->size);
    } else if (fde && fde->size != 0 && lies_in(code, *fde)) {
      functions.add(fde->start, fde->size, static_cast<std::uint32_t>(offset));
    }
    offset = entry->end;
  }
  functions.sort();
  functions.remove_below(ElfAddr{dropped_end});
  return functions;
}

}  // namespace jvmbpf
