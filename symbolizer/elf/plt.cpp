#include "symbolizer/elf/plt.h"

#include <cstring>

#include "bpf/architecture.h"

namespace jvmbpf {
namespace {

constexpr std::size_t kMaxRelocationBytes = 8 << 20;

std::optional<PltTarget> target_in(const ElfFile& file, const ElfFile::Section& relocations,
                                   std::uint64_t slot) {
  const std::string bytes = file.contents(relocations, kMaxRelocationBytes).value_or("");
  Elf64_Rela relocation;
  for (std::size_t at = 0; at + sizeof(relocation) <= bytes.size(); at += sizeof(relocation)) {
    std::memcpy(&relocation, &bytes[at], sizeof(relocation));
    if (relocation.r_offset != slot) continue;
    if (ELF64_R_TYPE(relocation.r_info) == IRELATIVE_RELOCATION) {
      return PltTarget{.symbol = {}, .resolver = static_cast<ElfAddr>(relocation.r_addend)};
    }
    const ElfFile::Section* symbols = file.linked_to(relocations);
    const ElfFile::Section* strings = symbols != nullptr ? file.linked_to(*symbols) : nullptr;
    if (strings == nullptr) break;
    const auto symbol = file.read<Elf64_Sym>(symbols->header.sh_offset +
                                             ELF64_R_SYM(relocation.r_info) * sizeof(Elf64_Sym));
    if (symbol) return PltTarget{.symbol = file.string_at(*strings, symbol->st_name)};
  }
  return std::nullopt;
}

}  // namespace

std::optional<ElfAddr> plt_entry_at(const ElfFile& file, ElfAddr address) {
  if (file.machine() != ELF_MACHINE || !file.is_64_bit()) return std::nullopt;
  for (const auto& [name, header] : file.sections()) {
    const std::uint64_t within = raw(address) - header.sh_addr;
    if (within >= header.sh_size || !(name.starts_with(".plt") || name == ".iplt")) continue;
    return plt_entry_start(file, header, address);
  }
  return std::nullopt;
}

std::optional<PltTarget> plt_target(const ElfFile& file, ElfAddr entry) {
  const auto slot = got_slot_of(file, entry);
  for (const std::string_view name : {".rela.plt", ".rela.dyn"}) {
    const ElfFile::Section* relocations = file.section(name);
    if (!slot || relocations == nullptr) continue;
    if (auto target = target_in(file, *relocations, *slot)) return target;
  }
  return std::nullopt;
}

}  // namespace jvmbpf
