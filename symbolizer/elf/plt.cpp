#include "symbolizer/elf/plt.h"

#include <array>
#include <cstring>

namespace jvmbpf {
namespace {

constexpr std::size_t kMaxRelocationBytes = 8 << 20;

// Linkers lay entries out in many ways, but each jumps through its slot with `jmp *disp32(%rip)`.
std::optional<std::uint64_t> got_slot_of(const ElfFile& file, ElfAddr entry) {
  const auto offset = file.to_file_offset(entry);
  const auto bytes = offset ? file.read<std::array<char, 16>>(raw(*offset)) : std::nullopt;
  if (!bytes) return std::nullopt;
  std::string_view code{bytes->data(), bytes->size()};
  if (code.starts_with("\xf3\x0f\x1e\xfa")) code.remove_prefix(4);  // endbr64
  if (code.starts_with("\x41\xbb")) code.remove_prefix(6);          // mold's mov $index, %r11d
  if (code.starts_with("\xf2")) code.remove_prefix(1);              // bnd
  std::int32_t displacement = 0;
  constexpr std::size_t kJumpSize = 2 + sizeof(displacement);
  if (!code.starts_with("\xff\x25") || code.size() < kJumpSize) return std::nullopt;
  std::memcpy(&displacement, &code[2], sizeof(displacement));
  return raw(entry) + (bytes->size() - code.size()) + kJumpSize + displacement;
}

std::optional<PltTarget> target_in(const ElfFile& file, const ElfFile::Section& relocations,
                                   std::uint64_t slot) {
  const std::string bytes = file.contents(relocations, kMaxRelocationBytes).value_or("");
  Elf64_Rela relocation;
  for (std::size_t at = 0; at + sizeof(relocation) <= bytes.size(); at += sizeof(relocation)) {
    std::memcpy(&relocation, &bytes[at], sizeof(relocation));
    if (relocation.r_offset != slot) continue;
    if (ELF64_R_TYPE(relocation.r_info) == R_X86_64_IRELATIVE) {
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
  if (file.machine() != EM_X86_64 || !file.is_64_bit()) return std::nullopt;
  for (const auto& [name, header] : file.sections()) {
    const std::uint64_t within = raw(address) - header.sh_addr;
    if (within >= header.sh_size || !(name.starts_with(".plt") || name == ".iplt")) continue;
    const std::uint64_t size = header.sh_entsize == 8 || header.sh_addralign == 8 ? 8 : 16;
    return ElfAddr{raw(address) - within % size};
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
