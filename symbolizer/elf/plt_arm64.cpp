#include "symbolizer/elf/plt.h"

namespace jvmbpf {
namespace {

constexpr std::uint32_t kBranchTarget = 0xd503245f;  // bti c

std::uint32_t plt_instruction(const ElfFile& file, std::uint64_t address) {
  const auto offset = file.to_file_offset(ElfAddr{address});
  return offset ? file.read<std::uint32_t>(raw(*offset)).value_or(0) : 0;
}

bool loads_page_into_x16(std::uint32_t instruction) {
  return (instruction & 0x9f00001f) == 0x90000010;
}

}  // namespace

// An entry has 16 bytes, or 24 with branch protection. It starts with adrp, or with bti before
// that.
ElfAddr plt_entry_start(const ElfFile& file, const Elf64_Shdr& section, ElfAddr address) {
  const std::uint64_t here = raw(address) & ~std::uint64_t{3};
  for (std::uint64_t at = here; here - at < 24 && at >= section.sh_addr; at -= 4) {
    const std::uint32_t instruction = plt_instruction(file, at);
    if (instruction == kBranchTarget) return ElfAddr{at};
    if (loads_page_into_x16(instruction) && plt_instruction(file, at - 4) != kBranchTarget) {
      return ElfAddr{at};
    }
  }
  return ElfAddr{here};
}

// adrp x16, PAGE; ldr x17, [x16, #OFFSET]
std::optional<std::uint64_t> got_slot_of(const ElfFile& file, ElfAddr entry) {
  const std::uint64_t at =
      raw(entry) + (plt_instruction(file, raw(entry)) == kBranchTarget ? 4 : 0);
  const std::uint32_t page = plt_instruction(file, at);
  const std::uint32_t load = plt_instruction(file, at + 4);
  if (!loads_page_into_x16(page) || (load & 0xffc003ff) != 0xf9400211) return std::nullopt;
  const std::int64_t pages =
      std::int64_t{static_cast<std::int32_t>(page << 8) >> 13} * 4 + (page >> 29 & 3);
  return (at & ~std::uint64_t{0xfff}) + pages * 0x1000 + std::uint64_t{load >> 10 & 0xfff} * 8;
}

}  // namespace jvmbpf
