#pragma once

#include <elfutils/libdw.h>

#include <cstdint>
#include <memory>
#include <vector>

#include "bpf/abi.h"
#include "symbolizer/elf/elf_file.h"
#include "symbolizer/elf/go_table.h"

namespace jvmbpf {

// Holds from `offset` up to the next row's.
struct UnwindRow {
  std::uint16_t offset;  // Within the chunk.
  unwind_rule rule;
};

// Compiles one file's .eh_frame, and a Go program's own table, into the unwinder's rules.
class UnwindTable {
 public:
  explicit UnwindTable(ElfFile file);
  UnwindTable(const UnwindTable&) = delete;  // Its members refer to each other.

  // The rows for the CHUNK_BYTES from file offset `chunk * CHUNK_BYTES`. The first has offset 0.
  [[nodiscard]] std::vector<UnwindRow> compile_chunk(std::uint32_t chunk) const;
  [[nodiscard]] unwind_rule rule_at(FileOffset offset) const { return range_at(offset).rule; }

 private:
  struct Range {
    unwind_rule rule;
    std::uint64_t length;  // At least 1.
  };
  [[nodiscard]] Range range_at(FileOffset offset) const;
  [[nodiscard]] std::optional<Range> go_range_at(ElfAddr address) const;
  [[nodiscard]] bool is_entry_code(ElfAddr address) const;

  ElfFile file_;
  std::unique_ptr<Dwarf_CFI, DeleteWith<dwarf_cfi_end>> cfi_;  // Null without .eh_frame.
  std::optional<GoTable> go_;
};

}  // namespace jvmbpf
