#include <array>
#include <cstring>

#include "symbolizer/elf/plt.h"

namespace jvmbpf {

ElfAddr plt_entry_start(const ElfFile& /*file*/, const Elf64_Shdr& section, ElfAddr address) {
  const std::uint64_t size = section.sh_entsize == 8 || section.sh_addralign == 8 ? 8 : 16;
  return ElfAddr{raw(address) - (raw(address) - section.sh_addr) % size};
}

// Linkers lay entries out in many ways, but each jumps through its slot with `jmp *disp32(%rip)`.
// In i386 the same bytes give a whole address, and a library counts from the GOT, in %ebx.
std::optional<std::uint64_t> got_slot_of(const ElfFile& file, ElfAddr entry) {
  const auto offset = file.to_file_offset(entry);
  const auto bytes = offset ? file.read<std::array<char, 16>>(raw(*offset)) : std::nullopt;
  if (!bytes) return std::nullopt;
  std::string_view code{bytes->data(), bytes->size()};
  if (code.starts_with("\xf3\x0f\x1e")) code.remove_prefix(4);  // endbr
  if (code.starts_with("\x41\xbb")) code.remove_prefix(6);      // mold's mov $index, %r11d
  if (code.starts_with("\xf2")) code.remove_prefix(1);          // bnd
  std::int32_t displacement = 0;
  constexpr std::size_t kJumpSize = 2 + sizeof(displacement);
  if (code.size() < kJumpSize) return std::nullopt;
  std::memcpy(&displacement, &code[2], sizeof(displacement));
  if (!file.is_64_bit() && code.starts_with("\xff\xa3")) {
    const ElfFile::Section* got = file.section(".got.plt");
    if (got == nullptr) got = file.section(".got");
    return got != nullptr ? std::optional{got->header.sh_addr + displacement} : std::nullopt;
  }
  if (!code.starts_with("\xff\x25")) return std::nullopt;
  if (!file.is_64_bit()) return static_cast<std::uint32_t>(displacement);
  return raw(entry) + (bytes->size() - code.size()) + kJumpSize + displacement;
}

}  // namespace jvmbpf
