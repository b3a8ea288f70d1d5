#pragma once

#include <elfutils/libdw.h>

#include <cstddef>
#include <memory>
#include <optional>
#include <string_view>

#include "symbolizer/elf/elf_file.h"

namespace jvmbpf {

// A share of the memory that all DWARF in this process may take together.
class DwarfBudget {
 public:
  static constexpr std::size_t kTotalBytes = 32 << 20;

  DwarfBudget() = default;
  DwarfBudget(const DwarfBudget&) = delete;
  DwarfBudget& operator=(const DwarfBudget&) = delete;
  ~DwarfBudget();

  [[nodiscard]] bool take(std::size_t bytes);
  [[nodiscard]] std::size_t taken() const { return taken_; }

 private:
  std::size_t taken_ = 0;
};

// libdw's view of a file, with only the sections that one use needs.
class DwarfFile {
 public:
  enum class Use { kNames, kUnwinding };
  // Nothing if there is no DWARF, or it doesn't fit in the budget.
  static std::optional<DwarfFile> open(const ElfFile& file, DwarfBudget& budget,
                                       Use use = Use::kNames);

  [[nodiscard]] Dwarf* get() const { return dwarf_.get(); }
  [[nodiscard]] const ElfFile& elf() const { return elf_; }
  // Unpacked. Empty unless it was opened for unwinding.
  [[nodiscard]] std::string_view debug_frame() const;
  // The length of the line program at an offset in .debug_line.
  [[nodiscard]] std::optional<std::uint32_t> line_program_size(std::uint64_t offset) const;

 private:
  explicit DwarfFile(ElfFile elf) : elf_(std::move(elf)) {}

  ElfFile elf_;  // A handle of our own, because libelf frees sections only with the handle.
  std::unique_ptr<Dwarf, DeleteWith<dwarf_end>> dwarf_;
  Elf_Scn* lines_ = nullptr;
  Elf_Scn* debug_frame_ = nullptr;
};

}  // namespace jvmbpf
