#include "symbolizer/unwind/unwind_table.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <optional>
#include <string_view>
#include <utility>

#include "symbolizer/unwind/cfi_rules.h"

namespace jvmbpf {
namespace {

using CfiFrame = std::unique_ptr<Dwarf_Frame, DeleteWith<::free>>;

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

CfiFrame cfi_frame_at(Dwarf_CFI* cfi, ElfAddr address) {
  Dwarf_Frame* frame = nullptr;
  if (cfi == nullptr || dwarf_cfi_addrframe(cfi, raw(address), &frame) != 0) return nullptr;
  return CfiFrame{frame};
}

}  // namespace

UnwindTable::UnwindTable(ElfFile file)
    : file_(std::move(file)), cfi_(open_cfi(file_)), go_(GoTable::find(file_)) {}

// The `_start` of ld.so and of musl has no table. It ends where the next table begins.
bool UnwindTable::is_entry_code(ElfAddr address) const {
  constexpr std::uint64_t kLongestEntryCode = 96;
  const std::uint64_t entry = raw(file_.entry());
  if (entry == 0 || raw(address) - entry >= kLongestEntryCode || !cfi_) return false;
  for (std::uint64_t at = entry; at < raw(address); ++at) {
    if (cfi_frame_at(cfi_.get(), ElfAddr{at})) return false;
  }
  return true;
}

// Go keeps frame pointers, but not in leaf functions, where following them would skip the caller.
std::optional<UnwindTable::Range> UnwindTable::go_range_at(ElfAddr address) const {
  const auto function = go_ ? go_->function_at(address) : std::nullopt;
  if (!function) return std::nullopt;
  const GoTable::FrameSizes sizes = go_->frame_sizes(*function);
  const auto step =
      std::ranges::upper_bound(sizes.steps, address, {}, &GoTable::FrameSizes::Step::end);
  unwind_rule rule = plain_rule(CFA_NO_TABLE);
  if (step == sizes.steps.end()) return Range{rule, 16 - raw(address) % 16};  // Padding.
  if (sizes.is_first_frame || (sizes.switches_stacks && step->size == 0)) {
    rule.cfa = CFA_ROOT;  // With no frame of its own, it leaves no way back to the other stack.
  } else if (step->size >= 0 && step->size < INT32_MAX - 8) {
    rule = go_rule(step->size, sizes.switches_stacks);
  }
  return Range{rule, raw(step->end) - raw(address)};
}

UnwindTable::Range UnwindTable::range_at(FileOffset offset) const {
  const auto address = file_.to_elf_addr(offset);
  if (!address) return {plain_rule(CFA_NO_TABLE), 1};
  const CfiFrame frame = cfi_frame_at(cfi_.get(), *address);
  if (const auto in_go = frame ? std::nullopt : go_range_at(*address)) return *in_go;
  if (!frame) return {plain_rule(is_entry_code(*address) ? CFA_ROOT : CFA_NO_TABLE), 1};
  Dwarf_Addr end = 0;
  bool is_signal = false;
  const int return_column = dwarf_frame_info(frame.get(), nullptr, &end, &is_signal);
  return {is_signal ? plain_rule(CFA_SIGNAL) : rule_of(frame.get(), return_column),
          end > raw(*address) ? end - raw(*address) : 1};
}

std::vector<UnwindRow> UnwindTable::compile_chunk(std::uint32_t chunk) const {
  if (!cfi_ && !go_) return {{0, plain_rule(CFA_NO_TABLE)}};
  std::vector<UnwindRow> rows;
  const std::uint64_t start = std::uint64_t{chunk} << CHUNK_SHIFT;
  for (std::uint64_t offset = 0; offset < CHUNK_BYTES;) {
    const Range range = range_at(FileOffset{start + offset});
    if (rows.empty() || std::memcmp(&rows.back().rule, &range.rule, sizeof(unwind_rule)) != 0) {
      rows.push_back({static_cast<std::uint16_t>(offset), range.rule});
    }
    offset += std::min<std::uint64_t>(range.length, CHUNK_BYTES);
  }
  return rows;
}

}  // namespace jvmbpf
