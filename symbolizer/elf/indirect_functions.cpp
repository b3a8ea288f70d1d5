#include "symbolizer/elf/indirect_functions.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <vector>

#include "symbolizer/elf/symbol_name.h"

namespace jvmbpf {
namespace {

constexpr std::size_t kMostResolvers = 512;  // glibc's libc and libm each have under a hundred.
constexpr std::uint64_t kLongestResolver = 1024;

// The address of each `lea`: from the next instruction on x86-64, and from the GOT on i386. Bytes
// that only look like one give an address at which no function starts.
std::vector<ElfAddr> addresses_taken(const ElfFile& file, const Elf64_Sym& resolver) {
  constexpr std::uint8_t kLea = 0x8d;
  constexpr std::size_t kLeaBytes = 6;
  std::vector<std::uint8_t> code(std::min<std::uint64_t>(resolver.st_size, kLongestResolver));
  const auto offset = file.to_file_offset(ElfAddr{resolver.st_value});
  if (!offset || !file.read(*offset, code.data(), code.size())) return {};
  const ElfFile::Section* got = file.section(".got.plt");

  std::vector<ElfAddr> addresses;
  for (std::size_t at = 0; at + kLeaBytes <= code.size(); ++at) {
    if (code[at] != kLea) continue;
    std::int32_t displacement = 0;
    std::memcpy(&displacement, &code[at + 2], sizeof(displacement));
    const std::uint8_t operands = code[at + 1];
    if (file.machine() == EM_X86_64 && (operands & 0xc7) == 0x05) {
      addresses.push_back(ElfAddr{resolver.st_value + at + kLeaBytes + displacement});
    } else if (file.machine() == EM_386 && (operands & 0xc0) == 0x80 && got != nullptr) {
      addresses.push_back(ElfAddr{got->header.sh_addr + displacement});
    }
  }
  return addresses;
}

}  // namespace

std::map<ElfAddr, std::string> name_variants_of_indirect_functions(const ElfFile& file) {
  const ElfFile::Section* symbols = file.section(".dynsym");
  const ElfFile::Section* strings = symbols != nullptr ? file.linked_to(*symbols) : nullptr;
  std::map<ElfAddr, std::string> names;
  if (strings == nullptr) return names;
  constexpr std::size_t kMostVariants = 2048;
  std::size_t resolvers = 0;
  file.for_each_symbol(*symbols, [&](const Elf64_Sym& symbol) {
    if (ELF64_ST_TYPE(symbol.st_info) != STT_GNU_IFUNC || ++resolvers > kMostResolvers) return;
    const std::string name = file.string_at(*strings, symbol.st_name);
    for (const ElfAddr variant : addresses_taken(file, symbol)) {
      if (names.size() >= kMostVariants) return;
      std::string& best = names[variant];
      if (is_better_alias(name, best)) best = name;
    }
  });
  return names;
}

}  // namespace jvmbpf
