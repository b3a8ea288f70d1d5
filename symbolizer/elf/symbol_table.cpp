#include "symbolizer/elf/symbol_table.h"

#include "symbolizer/elf/symbol_name.h"

namespace jvmbpf {
namespace {

// A linker that folds identical code can give one address thousands of names.
constexpr std::size_t kMaxAliasesCompared = 64;

bool names_code(const ElfFile& file, const ElfFile::Section& strings, const Elf64_Sym& symbol) {
  if (symbol.st_name == 0 || symbol.st_shndx >= file.sections().size()) return false;
  if ((file.sections()[symbol.st_shndx].header.sh_flags & SHF_EXECINSTR) == 0) return false;
  const unsigned type = ELF64_ST_TYPE(symbol.st_info);
  if (type == STT_FUNC || type == STT_GNU_IFUNC) return true;
  // Assembly often leaves the type out. Local labels and Arm's `$x` marks are no functions, though.
  return type == STT_NOTYPE && (symbol.st_size > 0 || ELF64_ST_BIND(symbol.st_info) != STB_LOCAL ||
                                (symbol.st_value == raw(file.entry()) &&
                                 !file.string_at(strings, symbol.st_name).starts_with('$')));
}

}  // namespace

std::optional<SymbolTable> SymbolTable::load(const ElfFile& file, std::string_view section) {
  const ElfFile::Section* symbols = file.section(section);
  const ElfFile::Section* strings = symbols != nullptr ? file.linked_to(*symbols) : nullptr;
  if (strings == nullptr) return std::nullopt;
  SymbolTable table{file, *strings};
  file.for_each_symbol(*symbols, [&](const Elf64_Sym& symbol) {
    if (names_code(file, *strings, symbol))
      table.symbols_.add(symbol.st_value, symbol.st_size, symbol.st_name);
  });
  table.symbols_.sort();
  return table;
}

std::optional<ElfAddr> SymbolTable::start_of(ElfAddr address) const {
  const RangeIndex::Range* symbol = symbols_.find(address);
  if (symbol == nullptr) return std::nullopt;
  return symbols_.start_of(*symbol);
}

std::optional<ElfAddr> SymbolTable::unsized_below(ElfAddr address) const {
  const auto aliases = symbols_.nearest(address);
  if (aliases.empty() || std::ranges::any_of(aliases, &RangeIndex::Range::size))
    return std::nullopt;
  const ElfAddr start = symbols_.start_of(aliases.front());
  for (const auto& [name, header] : file_->sections()) {
    if ((header.sh_flags & SHF_EXECINSTR) != 0 && raw(start) >= header.sh_addr &&
        raw(address) - header.sh_addr < header.sh_size) {
      return start;
    }
  }
  return std::nullopt;
}

std::string SymbolTable::name_of(ElfAddr start) const {
  const auto aliases = symbols_.nearest(start);
  std::string best;
  for (const auto& alias : aliases.first(std::min(aliases.size(), kMaxAliasesCompared))) {
    std::string name = file_->string_at(*strings_, alias.value);
    name = name.substr(0, name.find('@'));
    if (is_better_alias(name, best)) best = std::move(name);
  }
  return best;
}

}  // namespace jvmbpf
