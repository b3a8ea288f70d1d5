// The unwind tables that compilers write: .eh_frame, and .debug_frame for code that it lacks.
#pragma once

#include <optional>
#include <vector>

#include "bpf/unwind/abi.h"
#include "symbolizer/elf/cfi_section.h"
#include "symbolizer/elf/dwarf_file.h"

namespace jvmbpf {

struct ElfRange {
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

  [[nodiscard]] std::optional<Row> eh_frame_row(ElfAddr address);
  [[nodiscard]] std::optional<Row> debug_frame_row(ElfAddr address);
  // For an address that has no row: the part of `within` between the tables before and after it.
  [[nodiscard]] ElfRange gap_around(ElfAddr address, ElfRange within);

 private:
  class Table {
   public:
    Table(const ElfFile& file, CfiSection section)
        : is_i386_(file.machine() == EM_386),
          section_(std::move(section)),
          functions_(section_.index_functions()) {}

    std::optional<Row> row_at(ElfAddr address);
    void narrow_gap(ElfAddr address, ElfRange& gap) const;

   private:
    bool is_i386_;
    CfiSection section_;
    RangeIndex functions_;
    const RangeIndex::Range* latest_ = nullptr;
    std::vector<Row> latest_rows_;
  };

  Table* debug_frame();

  const ElfFile& file_;
  Table eh_frame_;
  // These are read at the first gap.
  bool has_looked_for_debug_frame_ = false;
  DwarfBudget budget_;
  std::optional<DwarfFile> dwarf_;
  std::optional<Table> debug_frame_;
};

}  // namespace jvmbpf
