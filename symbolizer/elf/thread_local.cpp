// As in "ELF Handling For Thread-Local Storage", and each architecture's ABI.

#include "symbolizer/elf/thread_local.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "bpf/unwind/architecture.h"

namespace jvmbpf {
namespace {

struct TlsAbi {
  std::uint32_t descriptor, module, from_thread_pointer;  // Types of relocation.
  bool is_below_thread_pointer;
  std::int16_t glibc_vector, musl_vector;
};
constexpr TlsAbi kTlsAbi =
    ELF_MACHINE == EM_X86_64
        ? TlsAbi{R_X86_64_TLSDESC, R_X86_64_DTPMOD64, R_X86_64_TPOFF64, true, 8, 8}
        : TlsAbi{R_AARCH64_TLSDESC, R_AARCH64_TLS_DTPMOD, R_AARCH64_TLS_TPREL, false, 0, -8};
constexpr std::size_t kMostTableBytes = 64 << 20;
constexpr std::int64_t kLargestStaticOffset = 1 << 22;  // Any address is larger.

struct DynamicSymbol {
  std::uint64_t index, value;
};

std::optional<DynamicSymbol> find_tls_symbol(const ElfFile& file, std::string_view name) {
  const ElfFile::Section* symbols = file.section(".dynsym");
  const ElfFile::Section* names = symbols != nullptr ? file.linked_to(*symbols) : nullptr;
  if (names == nullptr || !file.is_64_bit() || symbols->header.sh_size > kMostTableBytes)
    return std::nullopt;
  std::optional<DynamicSymbol> found;
  std::uint64_t index = 0;
  file.for_each_symbol(*symbols, [&](const Elf64_Sym& symbol) {
    if (ELF64_ST_TYPE(symbol.st_info) == STT_TLS && symbol.st_shndx != SHN_UNDEF &&
        file.string_at(*names, symbol.st_name) == name) {
      found = {index, symbol.st_value};
    }
    ++index;
  });
  return found;
}

thread_local_place at_offset(std::int64_t offset) { return {.offset = offset, .is_known = 1}; }

std::optional<thread_local_place> in_program(const ElfFile& file, std::uint64_t value) {
  constexpr std::uint64_t kControlBlock = 16;
  const auto block = std::ranges::find(file.segments(), Elf64_Word{PT_TLS}, &Elf64_Phdr::p_type);
  if (block == file.segments().end()) return std::nullopt;
  const std::uint64_t mask = std::max<std::uint64_t>(block->p_align, 1) - 1;
  const std::uint64_t start = kTlsAbi.is_below_thread_pointer
                                  ? -(block->p_memsz + (-(block->p_vaddr + block->p_memsz) & mask))
                                  : (kControlBlock + mask) & ~mask;
  return at_offset(static_cast<std::int64_t>(start + value));
}

// `pair` is the address of a module's number and an offset.
std::optional<thread_local_place> in_module(const LoadedElf& loaded, const Memory& memory,
                                            std::uint64_t pair) {
  const auto words = memory.get<std::array<std::int64_t, 2>>(pair);
  if (!words || (*words)[0] <= 0 || (*words)[0] > UINT16_MAX) return std::nullopt;
  return thread_local_place{.offset = (*words)[1],
                            .module = static_cast<__u32>((*words)[0]),
                            .vector = loaded.has_musl ? kTlsAbi.musl_vector : kTlsAbi.glibc_vector,
                            .entry_size = static_cast<__u8>(loaded.has_musl ? 8 : 16),
                            .is_known = 1};
}

std::optional<thread_local_place> by_relocation(const LoadedElf& loaded, const Memory& memory,
                                                const Elf64_Rela& relocation) {
  const std::uint64_t slot = loaded.load_bias + relocation.r_offset;
  const auto type = ELF64_R_TYPE(relocation.r_info);
  if (type == kTlsAbi.module) return in_module(loaded, memory, slot);
  if (type != kTlsAbi.descriptor && type != kTlsAbi.from_thread_pointer) return std::nullopt;
  // A descriptor is a function and its argument: the offset, or where the pair is.
  const std::int64_t word =
      memory.get<std::int64_t>(slot + (type == kTlsAbi.descriptor ? 8 : 0)).value_or(0);
  if (word == 0) return std::nullopt;
  return word < kLargestStaticOffset ? at_offset(word)
                                     : in_module(loaded, memory, static_cast<std::uint64_t>(word));
}

}  // namespace

std::optional<thread_local_place> find_thread_local(const LoadedElf& loaded, const Memory& memory,
                                                    std::string_view name) {
  const auto symbol = find_tls_symbol(loaded.file, name);
  if (!symbol) return std::nullopt;
  if (loaded.is_program) return in_program(loaded.file, symbol->value);
  for (const char* table : {".rela.dyn", ".rela.plt"}) {
    const ElfFile::Section* section = loaded.file.section(table);
    const std::string bytes =
        section != nullptr ? loaded.file.contents(*section, kMostTableBytes).value_or("") : "";
    for (std::size_t at = 0; at + sizeof(Elf64_Rela) <= bytes.size(); at += sizeof(Elf64_Rela)) {
      Elf64_Rela relocation;
      std::memcpy(&relocation, &bytes[at], sizeof(relocation));
      if (ELF64_R_SYM(relocation.r_info) != symbol->index) continue;
      if (const auto place = by_relocation(loaded, memory, relocation)) return place;
    }
  }
  return std::nullopt;
}

}  // namespace jvmbpf
