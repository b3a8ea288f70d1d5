#include "symbolizer/unwind/call_frame_info.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <string_view>

#include "symbolizer/elf/function_bounds.h"
#include "symbolizer/unwind/cfi_rules.h"

namespace jvmbpf {
namespace {

// libdw reads what it needs whole, and a sparse file can claim any size at no cost to its owner.
Dwarf_CFI* open_cfi(const ElfFile& file) {
  constexpr std::uint64_t kMaxNameBytes = 1 << 20;
  constexpr std::int64_t kMaxTableBytes = 128 << 20;
  const auto sections = file.sections();
  std::size_t names = 0;
  if (elf_getshdrstrndx(file.get(), &names) != 0) return nullptr;
  if (names != 0 && (names >= sections.size() || sections[names].header.sh_size > kMaxNameBytes ||
                     (sections[names].header.sh_flags & SHF_COMPRESSED) != 0)) {
    return nullptr;
  }
  if (file.section(".eh_frame") == nullptr) {
    // It then reads all of the file. libelf would leak any section that it had read before that.
    const bool can_read =
        std::ranges::count(file.segments(), Elf64_Word{PT_GNU_EH_FRAME}, &Elf64_Phdr::p_type) > 0 &&
        ::lseek(file.fd().get(), 0, SEEK_END) <= kMaxTableBytes &&
        elf_rawfile(file.get(), nullptr) != nullptr;
    return can_read ? dwarf_getcfi_elf(file.get()) : nullptr;
  }
  bool found = false;
  for (const ElfFile::Section& section : sections.subspan(1)) {
    // By libelf's copy of the names, since the file may have changed after we made ours.
    const char* text = elf_strptr(file.get(), names, section.header.sh_name);
    const std::string_view name = text != nullptr ? text : "";
    if (name.starts_with(".eh_frame") && section.header.sh_size > kMaxTableBytes) return nullptr;
    found |= name == ".eh_frame";
  }
  return found && names != 0 ? dwarf_getcfi_elf(file.get()) : nullptr;
}

// Linkers move the entries of the code that they drop to address 0, where libdw would still find
// them. So nothing is taken from the addresses that those reach.
RangeIndex read_debug_frame_bounds(const ElfFile& file, const DwarfFile& dwarf) {
  RangeIndex functions{file};
  const auto sections = dwarf.elf().sections();
  const ElfFile::Section* section = dwarf.elf().section(".debug_frame");
  Elf_Data* data = elf_getdata(elf_getscn(dwarf.elf().get(), section - sections.data()), nullptr);
  const auto* ident = reinterpret_cast<unsigned char*>(elf_getident(dwarf.elf().get(), nullptr));
  const std::ptrdiff_t word = file.is_64_bit() ? 8 : 4;
  std::vector<std::pair<std::uint64_t, std::uint64_t>> entries;
  std::uint64_t dropped_end = 0;
  Dwarf_CFI_Entry entry;
  for (Dwarf_Off at = 0; data != nullptr && data->d_buf != nullptr &&
                         dwarf_next_cfi(ident, data, false, at, &at, &entry) == 0;) {
    if (dwarf_cfi_cie_p(&entry) || entry.fde.end - entry.fde.start < 2 * word) continue;
    std::uint64_t start = 0, size = 0;
    std::memcpy(&start, entry.fde.start, word);
    std::memcpy(&size, entry.fde.start + word, word);
    if (start <= 1) dropped_end = std::max(dropped_end, start + size);
    entries.emplace_back(start, size);
  }
  for (const auto& [start, size] : entries) {
    if (start >= dropped_end) functions.add(start, size);
  }
  functions.sort();
  return functions;
}

}  // namespace

CallFrameInfo::CallFrameInfo(const ElfFile& file) : file_(file), eh_frame_(open_cfi(file)) {}

std::optional<CallFrameInfo::Row> CallFrameInfo::row_in(Dwarf_CFI* cfi, ElfAddr address) const {
  Dwarf_Frame* found = nullptr;
  if (cfi == nullptr || dwarf_cfi_addrframe(cfi, raw(address), &found) != 0) return std::nullopt;
  const std::unique_ptr<Dwarf_Frame, DeleteWith<::free>> frame{found};
  Dwarf_Addr end = 0;
  bool is_signal = false;
  const int return_column = dwarf_frame_info(frame.get(), nullptr, &end, &is_signal);
  return Row{is_signal ? plain_rule(CFA_SIGNAL)
                       : rule_of(frame.get(), return_column, file_.machine() == EM_386),
             ElfAddr{std::max(end, raw(address) + 1)}};
}

std::optional<CallFrameInfo::Row> CallFrameInfo::eh_frame_row(ElfAddr address) const {
  return row_in(eh_frame_.get(), address);
}

void CallFrameInfo::read_bounds() {
  if (!bounds_.empty()) return;
  bounds_.push_back(eh_frame_ ? read_function_bounds(file_) : RangeIndex{file_});
  if (file_.section(".debug_frame") == nullptr) return;
  debug_frame_ = DwarfFile::open(file_, budget_, DwarfFile::Use::kUnwinding);
  if (debug_frame_ && debug_frame_->elf().section(".debug_frame") == nullptr) debug_frame_.reset();
  if (debug_frame_) bounds_.push_back(read_debug_frame_bounds(file_, *debug_frame_));
}

std::optional<CallFrameInfo::Row> CallFrameInfo::debug_frame_row(ElfAddr address) {
  read_bounds();
  if (!debug_frame_ || bounds_.back().find(address) == nullptr) return std::nullopt;
  return row_in(dwarf_getcfi(debug_frame_->get()), address);
}

AddressRange CallFrameInfo::gap_around(ElfAddr address, AddressRange within) {
  read_bounds();
  for (const RangeIndex& functions : bounds_) {
    for (const RangeIndex::Range& before : functions.nearest(address)) {
      const ElfAddr start = functions.start_of(before);
      const ElfAddr end{raw(start) + before.size};
      if (start <= address) within.start = std::max(within.start, end <= address ? end : start);
    }
    const auto next = functions.next_start(address);
    if (next && *next > address) within.end = std::min(within.end, *next);
  }
  return within;
}

}  // namespace jvmbpf
