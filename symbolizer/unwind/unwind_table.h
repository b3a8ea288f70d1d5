#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <optional>
#include <vector>

#include "symbolizer/elf/elf_file.h"
#include "symbolizer/unwind/call_frame_info.h"
#include "symbolizer/unwind/derived_rules.h"
#include "symbolizer/unwind/go_rules.h"

namespace jvmbpf {

// Compiles one file's code into the unwinder's rules, from the best source for each address:
// .eh_frame, a Go program's own table, .debug_frame, or else the instructions.
class UnwindTable {
 public:
  explicit UnwindTable(ElfFile file);
  UnwindTable(const UnwindTable&) = delete;  // Its members refer to each other.

  // The rows for the CHUNK_BYTES from file offset `chunk * CHUNK_BYTES`. Offsets count from there,
  // and the first is 0.
  [[nodiscard]] std::vector<UnwindRow> compile_chunk(std::uint32_t chunk);
  // Chunks that the kernel side needs before a sample asks for them.
  [[nodiscard]] std::vector<std::uint32_t> chunks_needed_ahead();
  // For walks with no other store of rules. It keeps the chunks that it compiles.
  [[nodiscard]] unwind_rule rule_at(FileOffset offset);

 private:
  // Empty if they can't be read. Valid until the next call.
  std::string_view bytes_at(ElfRange wanted, ElfRange code);
  // With offsets from the start of `wanted`, which lies in `gap`.
  std::vector<UnwindRow> derive(ElfRange wanted, ElfRange gap, ElfRange code);
  // Each of these gives rows from `address` on, with offsets from there, and where they end.
  ElfAddr rows_at(ElfAddr address, ElfAddr limit, ElfRange code, std::vector<UnwindRow>& rows);
  ElfAddr derived_rows_at(ElfAddr address, ElfAddr limit, ElfRange gap, ElfRange code,
                          std::vector<UnwindRow>& rows);

  struct Code {
    FileOffset offset;
    ElfRange range;
  };

  ElfFile file_;
  std::vector<Code> code_;  // In the order of the file.
  CallFrameInfo cfi_;
  std::optional<GoRules> go_;
  std::string bytes_;  // Of the code, while a chunk is compiled.
  ElfAddr bytes_start_{};
  absl::flat_hash_map<std::pair<ElfAddr, ElfAddr>, std::vector<UnwindRow>> derived_spans_;
  absl::flat_hash_map<std::uint32_t, std::vector<UnwindRow>> kept_chunks_;
};

}  // namespace jvmbpf
