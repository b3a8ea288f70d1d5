// Unwind rules for Go code, from the frame sizes in the runtime's own table.
#pragma once

#include <optional>
#include <vector>

#include "symbolizer/elf/go_table.h"
#include "symbolizer/unwind/call_frame_info.h"
#include "symbolizer/unwind/derived_rules.h"

namespace jvmbpf {

class GoRules {
 public:
  // `file` must stay where it is while this lives.
  GoRules(const ElfFile& file, const GoTable& table);

  // Gives rows to the end of the function, with offsets from `address`, and returns that end.
  // Nothing if this is not Go code.
  std::optional<ElfAddr> rows_at(ElfAddr address, std::vector<UnwindRow>& rows) const;
  // The part of `range` on the same side of the Go code as `address`.
  [[nodiscard]] ElfRange outside(ElfAddr address, ElfRange range) const;
  // About where the code that runs on the system stack lies.
  [[nodiscard]] std::optional<ElfRange> runtime_code() const;

 private:
  [[nodiscard]] std::string code_of(const GoTable::Function& function) const;
  [[nodiscard]] std::vector<UnwindRow> rows_of(const GoTable::Function& function) const;
  [[nodiscard]] std::vector<UnwindRow> rows_by_sizes(const GoTable::Function& function,
                                                     const GoTable::FrameSizes& sizes) const;

  const ElfFile& file_;
  GoTable table_;
  std::optional<GoTable::Function> system_stack_;
  unwind_rule runtime_offsets_{};  // Those that a CFA_GO rule carries.
};

}  // namespace jvmbpf
