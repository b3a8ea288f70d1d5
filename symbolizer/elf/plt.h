#pragma once

#include <optional>
#include <string>

#include "symbolizer/elf/elf_file.h"

namespace jvmbpf {

// Where a PLT entry leads: to an imported symbol, or to what a function of this file picks.
struct PltTarget {
  std::string symbol;
  ElfAddr resolver{};
};

// The start of the PLT entry that holds the address. x86-64 only.
std::optional<ElfAddr> plt_entry_at(const ElfFile& file, ElfAddr address);
std::optional<PltTarget> plt_target(const ElfFile& file, ElfAddr entry);

}  // namespace jvmbpf
