#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>
#include <vector>

#include "symbolizer/elf/dwarf_file.h"
#include "symbolizer/elf/range_index.h"

namespace jvmbpf {

// Inlined calls and source lines, from DWARF. Safe on any thread.
class SourceIndex {
 public:
  // The strings live as long as the index.
  struct Place {
    std::string_view function;  // Mangled, where the language does that.
    std::string_view file;
    std::uint32_t line = 0;
  };

  // Null without DWARF, or past the budget. Callers that pass the same file share an index, as the
  // copies of libc in many containers do with the host's debug file.
  static std::shared_ptr<SourceIndex> open(const ElfFile& file, const ElfFile* shared_dwarf);

  // Innermost first, so the last is the function that the others were inlined into.
  std::vector<Place> places_at(ElfAddr address);

  [[nodiscard]] std::size_t memory_bytes() const;

 private:
  struct Unit {
    RangeIndex functions;  // The values are offsets in .debug_info.
    bool has_lines = false;
  };

  bool load(const ElfFile& file, const ElfFile* shared_dwarf);
  const Unit& unit_for(Dwarf_Die& die);
  void index_functions(Dwarf_Die& parent, int depth, RangeIndex& functions);
  void add_ranges(Dwarf_Die& die, RangeIndex& index);
  bool holds(Dwarf_Die& die, ElfAddr address);
  std::optional<Dwarf_Die> child_holding(Dwarf_Die& parent, ElfAddr address);

  mutable std::mutex mutex_;
  DwarfBudget budget_;
  std::optional<DwarfFile> shared_dwarf_;
  std::optional<DwarfFile> dwarf_;
  std::optional<RangeIndex> unit_ranges_;
  absl::flat_hash_map<Dwarf_Off, Unit> units_;
  std::int64_t steps_left_ = 0;  // In this call. Crafted entries can make a walk quadratic.
};

}  // namespace jvmbpf
