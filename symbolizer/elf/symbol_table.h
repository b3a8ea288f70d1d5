#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "symbolizer/elf/elf_file.h"
#include "symbolizer/elf/range_index.h"

namespace jvmbpf {

// The functions of one .symtab or .dynsym. Names stay in the file until they are asked for.
class SymbolTable {
 public:
  // `file` must stay where it is while the table lives.
  static std::optional<SymbolTable> load(const ElfFile& file, std::string_view section);

  // The start of the symbol whose size covers the address.
  [[nodiscard]] std::optional<ElfAddr> start_of(ElfAddr address) const;
  // The nearest symbol below, in the same section, if it states no size, as is common in assembly.
  [[nodiscard]] std::optional<ElfAddr> unsized_below(ElfAddr address) const;
  // The best alias that starts there, still mangled, without its version.
  [[nodiscard]] std::string name_of(ElfAddr start) const;

  [[nodiscard]] std::size_t memory_bytes() const { return symbols_.memory_bytes(); }

 private:
  SymbolTable(const ElfFile& file, const ElfFile::Section& strings)
      : file_(&file), strings_(&strings), symbols_(file) {}

  const ElfFile* file_;
  const ElfFile::Section* strings_;
  RangeIndex symbols_;  // The values are offsets in `strings_`.
};

}  // namespace jvmbpf
