#include "symbolizer/elf/dwarf_file.h"

#include <fcntl.h>
#include <gelf.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>

namespace jvmbpf {
namespace {

std::atomic<std::size_t> dwarf_bytes_taken = 0;

constexpr auto kSectionsThatNameCode = std::to_array<std::string_view>(
    {".debug_info", ".debug_abbrev", ".debug_str", ".debug_str_offsets", ".debug_addr",
     ".debug_line", ".debug_line_str", ".debug_ranges", ".debug_rnglists"});

// Before anything is unpacked, so that a compression bomb is never set off.
bool charge_for_section(Elf_Scn* section, const Elf64_Shdr& header, DwarfBudget& budget) {
  if (!budget.take(header.sh_size)) return false;
  if ((header.sh_flags & SHF_COMPRESSED) == 0) return true;
  GElf_Chdr packed;
  return gelf_getchdr(section, &packed) != nullptr &&
         budget.take(packed.ch_size - std::min(packed.ch_size, header.sh_size));
}

// libdw 0.188 follows a string past the end of its section. This changes our copy only.
void end_last_string(Elf_Scn* section) {
  const Elf_Data* data = elf_getdata(section, nullptr);
  if (data != nullptr && data->d_buf != nullptr && data->d_size > 0) {
    static_cast<char*>(data->d_buf)[data->d_size - 1] = '\0';
  }
}

}  // namespace

DwarfBudget::~DwarfBudget() { dwarf_bytes_taken -= taken_; }

bool DwarfBudget::take(std::size_t bytes) {
  std::size_t before = dwarf_bytes_taken;
  do {
    if (bytes > kTotalBytes - before) return false;
  } while (!dwarf_bytes_taken.compare_exchange_weak(before, before + bytes));
  taken_ += bytes;
  return true;
}

std::optional<DwarfFile> DwarfFile::open(const ElfFile& file, DwarfBudget& budget, Use use) {
  auto elf = ElfFile::open(Fd{::fcntl(file.fd().get(), F_DUPFD_CLOEXEC, 0)});
  if (!elf) return std::nullopt;
  DwarfFile dwarf{std::move(*elf)};
  Elf* handle = dwarf.elf_.get();
  const auto sections = dwarf.elf_.sections();
  std::size_t names = 0;
  if (elf_getshdrstrndx(handle, &names) != 0 || names >= sections.size() ||
      !charge_for_section(elf_getscn(handle, names), sections[names].header, budget)) {
    return std::nullopt;
  }
  for (std::size_t i = 1; i < sections.size(); ++i) {
    Elf_Scn* section = elf_getscn(handle, i);
    auto [name, header] = sections[i];
    const bool is_needed = use == Use::kNames ? std::ranges::count(kSectionsThatNameCode, name) > 0
                                              : name == ".debug_frame";
    if (is_needed && header.sh_type != SHT_NOBITS) {
      if (!charge_for_section(section, header, budget)) return std::nullopt;
      if (name == ".debug_line" && dwarf.lines_ == nullptr) dwarf.lines_ = section;
      if (name == ".debug_frame" && dwarf.debug_frame_ == nullptr) dwarf.debug_frame_ = section;
    } else if (i != names) {
      // libdw loads every section that it knows, and would open the path in .gnu_debugaltlink,
      // which could be a FIFO. This hides them, in our copy of the headers.
      header.sh_type = SHT_NOBITS;
      if (gelf_update_shdr(section, &header) == 0) return std::nullopt;
    }
  }
  dwarf.dwarf_.reset(dwarf_begin_elf(handle, DWARF_C_READ, nullptr));
  if (!dwarf.dwarf_) return std::nullopt;
  for (std::size_t i = 1; i < sections.size(); ++i) {
    const std::string& name = sections[i].name;
    if (name == ".debug_str" || name == ".debug_line_str" || name == ".debug_info") {
      end_last_string(elf_getscn(handle, i));
    }
  }
  return dwarf;
}

std::string_view DwarfFile::debug_frame() const {
  const Elf_Data* data = elf_getdata(debug_frame_, nullptr);
  if (data == nullptr || data->d_buf == nullptr) return {};
  return {static_cast<const char*>(data->d_buf), data->d_size};
}

std::optional<std::uint32_t> DwarfFile::line_program_size(std::uint64_t offset) const {
  const Elf_Data* data = elf_getdata(lines_, nullptr);
  std::uint32_t size = 0;
  if (data == nullptr || offset > data->d_size || data->d_size - offset < sizeof(size)) {
    return std::nullopt;
  }
  std::memcpy(&size, static_cast<const char*>(data->d_buf) + offset, sizeof(size));
  return size;
}

}  // namespace jvmbpf
