#include "symbolizer/elf/plt.h"

#include <cstring>

#include "bpf/unwind/architecture.h"

namespace jvmbpf {
namespace {

constexpr std::size_t kMaxRelocationBytes = 8 << 20;

// i386's relocations have no addend: it is the slot's first value.
std::optional<PltTarget> target_in(const ElfFile& file, const ElfFile::Section& relocations,
                                   std::uint64_t slot) {
  const std::string bytes = file.contents(relocations, kMaxRelocationBytes).value_or("");
  const std::size_t size = file.is_64_bit() ? sizeof(Elf64_Rela) : sizeof(Elf32_Rel);
  for (std::size_t at = 0; at + size <= bytes.size(); at += size) {
    Elf64_Rela relocation{};
    if (file.is_64_bit()) {
      std::memcpy(&relocation, &bytes[at], size);
    } else {
      Elf32_Rel narrow;
      std::memcpy(&narrow, &bytes[at], size);
      relocation.r_offset = narrow.r_offset;
      relocation.r_info = ELF64_R_INFO(ELF32_R_SYM(narrow.r_info), ELF32_R_TYPE(narrow.r_info));
    }
    if (relocation.r_offset != slot) continue;
    if (ELF64_R_TYPE(relocation.r_info) ==
        (file.is_64_bit() ? IRELATIVE_RELOCATION : R_386_IRELATIVE)) {
      const auto offset = file.is_64_bit() ? std::nullopt : file.to_file_offset(ElfAddr{slot});
      if (offset) relocation.r_addend = file.read<std::uint32_t>(raw(*offset)).value_or(0);
      return PltTarget{.symbol = {}, .resolver = static_cast<ElfAddr>(relocation.r_addend)};
    }
    const ElfFile::Section* symbols = file.linked_to(relocations);
    const ElfFile::Section* strings = symbols != nullptr ? file.linked_to(*symbols) : nullptr;
    if (strings == nullptr) break;
    const std::size_t symbol_size = file.is_64_bit() ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
    const auto name = file.read<Elf64_Word>(symbols->header.sh_offset +
                                            ELF64_R_SYM(relocation.r_info) * symbol_size);
    if (name) return PltTarget{.symbol = file.string_at(*strings, *name)};
  }
  return std::nullopt;
}

}  // namespace

std::optional<ElfAddr> plt_entry_at(const ElfFile& file, ElfAddr address) {
  const bool is_i386 = ELF_MACHINE == EM_X86_64 && file.machine() == EM_386;
  if (file.is_64_bit() ? file.machine() != ELF_MACHINE : !is_i386) return std::nullopt;
  for (const auto& [name, header] : file.sections()) {
    const std::uint64_t within = raw(address) - header.sh_addr;
    if (within >= header.sh_size || !(name.starts_with(".plt") || name == ".iplt")) continue;
    return plt_entry_start(file, header, address);
  }
  return std::nullopt;
}

std::optional<PltTarget> plt_target(const ElfFile& file, ElfAddr entry) {
  const auto slot = got_slot_of(file, entry);
  for (const std::string_view name : {".rela.plt", ".rela.dyn", ".rel.plt", ".rel.dyn"}) {
    const ElfFile::Section* relocations = file.section(name);
    if (!slot || relocations == nullptr) continue;
    if (auto target = target_in(file, *relocations, *slot)) return target;
  }
  return std::nullopt;
}

}  // namespace jvmbpf
