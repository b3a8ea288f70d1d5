#include "symbolizer/elf/elf_file.h"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/escaping.h>
#include <gelf.h>

#include <algorithm>
#include <array>
#include <cstring>

namespace jvmbpf {
namespace {

// A sparse file can claim any size at no cost to its owner. Each limit is far above real files.
constexpr std::size_t kMaxElfHeaders = 4096;
constexpr std::size_t kMaxElfSymbols = 8 << 20;
constexpr std::size_t kMaxElfNoteBytes = 4096;
constexpr std::size_t kMaxElfString = 4096;
constexpr std::size_t kMaxSectionName = 64;
constexpr std::size_t kMaxSectionNameBytes = 1 << 20;
constexpr std::size_t kMaxSearchedNameBytes = 64 << 20;

// libelf allocates for every section before it checks any, so the count is judged first.
template <typename Header>
bool has_plausible_counts(const ElfFile& file) {
  const auto header = file.read<Header>(0);
  if (!header || header->e_shnum > kMaxElfHeaders || header->e_phnum > kMaxElfHeaders) return false;
  return header->e_shnum != 0 ||
         header->e_shoff == 0;  // Otherwise the count is elsewhere, and huge.
}

template <typename Symbol>
void visit_elf_symbols(const ElfFile& file, const Elf64_Shdr& table,
                       const std::function<void(const Elf64_Sym&)>& visit) {
  const std::size_t total = std::min<std::size_t>(table.sh_size / sizeof(Symbol), kMaxElfSymbols);
  std::array<Symbol, 1024> piece;
  for (std::size_t first = 0; first < total; first += piece.size()) {
    const std::size_t count = std::min(piece.size(), total - first);
    const FileOffset offset{table.sh_offset + first * sizeof(Symbol)};
    if (!file.read(offset, piece.data(), count * sizeof(Symbol))) return;
    for (const Symbol& s : std::span{piece.data(), count}) {
      visit({s.st_name, s.st_info, s.st_other, s.st_shndx, s.st_value, s.st_size});
    }
  }
}

std::string_view string_in_table(std::string_view table, std::size_t offset, std::size_t limit) {
  if (offset >= table.size()) return {};
  const std::string_view rest = table.substr(offset, limit);
  return rest.substr(0, rest.find('\0'));
}

// Where a symbol of that name, with any version, can point. Linkers let names share their ends.
std::vector<std::size_t> offsets_of_name(const std::string& table, std::string_view name) {
  constexpr std::size_t kMostMatches = 1 << 16;
  std::vector<std::size_t> offsets;
  for (std::size_t at = 0, matches = 0; at < table.size() && matches < kMostMatches; ++matches) {
    const void* match = ::memmem(&table[at], table.size() - at, name.data(), name.size());
    if (match == nullptr) break;
    at = static_cast<std::size_t>(static_cast<const char*>(match) - table.data());
    const char after = table[at + name.size()];
    if (after == '\0' || after == '@') offsets.push_back(at);
    ++at;
  }
  return offsets;
}

}  // namespace

Result<ElfFile> ElfFile::open(Fd fd) {
  [[maybe_unused]] static const unsigned kVersion = elf_version(EV_CURRENT);
  ElfFile file{std::move(fd)};
  const auto ident = file.read<std::array<unsigned char, EI_NIDENT>>(0);
  if (!ident || std::memcmp(ident->data(), ELFMAG, SELFMAG) != 0 ||
      (*ident)[EI_DATA] != ELFDATA2LSB) {
    return Error{"not a little-endian ELF file"};
  }
  if (!((*ident)[EI_CLASS] == ELFCLASS64 ? has_plausible_counts<Elf64_Ehdr>(file)
                                         : has_plausible_counts<Elf32_Ehdr>(file))) {
    return Error{"the ELF header is cut, or lists too many sections or segments"};
  }
  file.elf_.reset(elf_begin(file.fd_.get(), ELF_C_READ, nullptr));
  if (!file.elf_ || gelf_getehdr(file.get(), &file.header_) == nullptr) {
    return Error{std::string{"malformed ELF file: "} + elf_errmsg(-1)};
  }
  file.read_tables();
  return file;
}

void ElfFile::read_tables() {
  Elf64_Phdr segment;
  for (int i = 0; i < header_.e_phnum && gelf_getphdr(get(), i, &segment) != nullptr; ++i) {
    segments_.push_back(segment);
  }
  Elf64_Shdr header;
  for (std::size_t i = 0; i < header_.e_shnum; ++i) {
    if (gelf_getshdr(elf_getscn(get(), i), &header) == nullptr) break;
    sections_.push_back({.name = {}, .header = header});
  }
  if (header_.e_shstrndx < sections_.size()) {
    const auto names = contents(sections_[header_.e_shstrndx], kMaxSectionNameBytes).value_or("");
    for (Section& each : sections_) {
      each.name = string_in_table(names, each.header.sh_name, kMaxSectionName);
    }
  }
  // Sections first: the segments of a debug file describe the file that it was split from.
  for (const auto& [name, note] : sections_) {
    if (note.sh_type == SHT_NOTE) read_build_id(note.sh_offset, note.sh_size, note.sh_addralign);
  }
  for (const Elf64_Phdr& note : segments_) {
    if (note.p_type == PT_NOTE) read_build_id(note.p_offset, note.p_filesz, note.p_align);
  }
}

void ElfFile::read_build_id(std::uint64_t offset, std::uint64_t size, std::uint64_t alignment) {
  if (!build_id_.empty()) return;
  std::string notes(std::min<std::uint64_t>(size, kMaxElfNoteBytes), '\0');
  if (!read(FileOffset{offset}, notes.data(), notes.size())) return;
  const auto align = [mask = alignment == 8 ? 7UL : 3UL](std::size_t n) {
    return (n + mask) & ~mask;
  };
  Elf64_Nhdr note;
  for (std::size_t at = 0; at + sizeof(note) <= notes.size();) {
    std::memcpy(&note, &notes[at], sizeof(note));
    const std::size_t value = align(at + sizeof(note) + note.n_namesz);
    if (value + note.n_descsz > notes.size()) return;
    if (note.n_type == NT_GNU_BUILD_ID &&
        string_in_table(notes, at + sizeof(note), note.n_namesz) == ELF_NOTE_GNU) {
      build_id_ = absl::BytesToHexString(notes.substr(value, note.n_descsz));
      return;
    }
    at = align(value + note.n_descsz);
  }
}

std::optional<ElfAddr> ElfFile::to_elf_addr(FileOffset offset) const {
  for (const Elf64_Phdr& segment : segments_) {
    const std::uint64_t within = raw(offset) - segment.p_offset;
    if (segment.p_type == PT_LOAD && within < segment.p_filesz) {
      return ElfAddr{segment.p_vaddr + within};
    }
  }
  return std::nullopt;
}

std::optional<std::uint64_t> ElfFile::load_bias(VirtAddr start, FileOffset offset) const {
  for (const Elf64_Phdr& segment : segments_) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0) continue;
    return raw(start) - raw(offset) + segment.p_offset - segment.p_vaddr;
  }
  return std::nullopt;
}

std::optional<FileOffset> ElfFile::to_file_offset(ElfAddr address) const {
  for (const Elf64_Phdr& segment : segments_) {
    const std::uint64_t within = raw(address) - segment.p_vaddr;
    if (segment.p_type == PT_LOAD && within < segment.p_filesz) {
      return FileOffset{segment.p_offset + within};
    }
  }
  return std::nullopt;
}

const ElfFile::Section* ElfFile::section(std::string_view name) const {
  const auto found = std::ranges::find_if(sections_, [&](const Section& each) {
    return each.name == name && each.header.sh_type != SHT_NOBITS;
  });
  return found == sections_.end() ? nullptr : &*found;
}

const ElfFile::Section* ElfFile::linked_to(const Section& section) const {
  return section.header.sh_link < sections_.size() ? &sections_[section.header.sh_link] : nullptr;
}

bool ElfFile::read(FileOffset offset, void* out, std::size_t size) const {
  return ::pread(fd_.get(), out, size, static_cast<off_t>(raw(offset))) ==
         static_cast<ssize_t>(size);
}

std::optional<std::string> ElfFile::contents(const Section& section, std::size_t limit) const {
  if (section.header.sh_size > limit) return std::nullopt;
  std::string bytes(section.header.sh_size, '\0');
  if (!read(FileOffset{section.header.sh_offset}, bytes.data(), bytes.size())) return std::nullopt;
  return bytes;
}

std::string ElfFile::string_at(const Section& section, std::uint64_t offset) const {
  if (offset >= section.header.sh_size) return {};
  std::array<char, kMaxElfString> buffer;
  const std::size_t size = std::min<std::uint64_t>(buffer.size(), section.header.sh_size - offset);
  if (!read(FileOffset{section.header.sh_offset + offset}, buffer.data(), size)) return {};
  return std::string{string_in_table({buffer.data(), size}, 0, size)};
}

void ElfFile::for_each_symbol(const Section& table,
                              const std::function<void(const Elf64_Sym&)>& visit) const {
  if (is_64_bit()) {
    visit_elf_symbols<Elf64_Sym>(*this, table.header, visit);
  } else {
    visit_elf_symbols<Elf32_Sym>(*this, table.header, visit);
  }
}

std::optional<ElfAddr> ElfFile::find_symbol(std::string_view name) const {
  return find_symbols({&name, 1}).front();
}

std::vector<std::optional<ElfAddr>> ElfFile::find_symbols(
    std::span<const std::string_view> names) const {
  const std::lock_guard lock{searched_->mutex};
  auto& by_name = searched_->by_name;
  std::vector<std::optional<ElfAddr>> addresses;
  for (const std::string_view name : names) {
    if (const auto known = by_name.find(name); known != by_name.end())
      addresses.push_back(known->second);
  }
  if (addresses.size() == names.size()) return addresses;
  addresses = search_symbols(names);
  for (std::size_t i = 0; i < names.size(); ++i) by_name.emplace(names[i], addresses[i]);
  return addresses;
}

std::vector<std::optional<ElfAddr>> ElfFile::search_symbols(
    std::span<const std::string_view> names) const {
  std::vector<std::optional<ElfAddr>> addresses(names.size());
  for (const std::string_view table_name : {".dynsym", ".symtab"}) {
    const Section* table = section(table_name);
    const bool lacks_some = std::ranges::count(addresses, std::optional<ElfAddr>{}) > 0;
    const Section* strings = table != nullptr && lacks_some ? linked_to(*table) : nullptr;
    const auto text = strings != nullptr ? contents(*strings, kMaxSearchedNameBytes) : std::nullopt;
    if (!text) continue;
    absl::flat_hash_map<std::size_t, std::vector<std::size_t>> names_at;
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (addresses[i]) continue;
      for (const std::size_t offset : offsets_of_name(*text, names[i]))
        names_at[offset].push_back(i);
    }
    if (names_at.empty()) continue;
    for_each_symbol(*table, [&](const Elf64_Sym& symbol) {
      const auto entry = names_at.find(symbol.st_name);
      if (entry == names_at.end() || symbol.st_shndx == SHN_UNDEF) return;
      for (const std::size_t i : entry->second) {
        if (!addresses[i]) addresses[i] = ElfAddr{symbol.st_value};
      }
    });
  }
  return addresses;
}

}  // namespace jvmbpf
