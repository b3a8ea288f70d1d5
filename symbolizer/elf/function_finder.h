#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "symbolizer/elf/elf_file.h"
#include "symbolizer/elf/go_table.h"
#include "symbolizer/elf/range_index.h"
#include "symbolizer/elf/symbol_name.h"
#include "symbolizer/elf/symbol_table.h"

namespace jvmbpf {

// Says which function of a file holds an address, from the best table that the file has.
class FunctionFinder {
 public:
  // Both files must stay where they are while the finder lives.
  FunctionFinder(const ElfFile& file, const ElfFile* debug_file);
  FunctionFinder(const FunctionFinder&) = delete;
  FunctionFinder& operator=(const FunctionFinder&) = delete;

  // The address itself, when nothing says where its function starts.
  ElfAddr start_of(ElfAddr address);
  // Empty if the function has no name.
  DemangledName name_of(ElfAddr start);

  [[nodiscard]] std::size_t memory_bytes() const;

 private:
  [[nodiscard]] std::string symbol_starting_at(ElfAddr start) const;

  const ElfFile& file_;
  std::optional<GoTable> go_;
  std::optional<ElfFile> debug_data_;
  std::vector<SymbolTable> tables_;
  std::optional<RangeIndex> bounds_;  // Read when the first address has no symbol.
  std::optional<std::map<ElfAddr, std::string>> variants_;  // Likewise.
};

}  // namespace jvmbpf
