// The unwind tables that compilers write: .eh_frame, and .debug_frame for code that it lacks.
#pragma once

#include <elfutils/libdw.h>

#include <memory>
#include <optional>
#include <vector>

#include "bpf/unwind/abi.h"
#include "symbolizer/elf/dwarf_file.h"
#include "symbolizer/elf/range_index.h"

namespace jvmbpf {

struct AddressRange {
  ElfAddr start, end;
};

class CallFrameInfo {
 public:
  struct Row {
    unwind_rule rule;
    ElfAddr end;  // Above the address that was asked for.
  };

  // `file` must stay where it is while this lives.
  explicit CallFrameInfo(const ElfFile& file);

  [[nodiscard]] std::optional<Row> eh_frame_row(ElfAddr address) const;
  [[nodiscard]] std::optional<Row> debug_frame_row(ElfAddr address);
  // For an address that has no row: the part of `within` between the tables before and after it.
  [[nodiscard]] AddressRange gap_around(ElfAddr address, AddressRange within);

 private:
  [[nodiscard]] std::optional<Row> row_in(Dwarf_CFI* cfi, ElfAddr address) const;
  void read_bounds();

  const ElfFile& file_;
  std::unique_ptr<Dwarf_CFI, DeleteWith<dwarf_cfi_end>> eh_frame_;
  // These are read at the first gap.
  DwarfBudget budget_;
  std::optional<DwarfFile> debug_frame_;
  std::vector<RangeIndex> bounds_;  // Of the functions in each table.
};

}  // namespace jvmbpf
