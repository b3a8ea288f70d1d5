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

// The start of the PLT entry that holds the address.
std::optional<ElfAddr> plt_entry_at(const ElfFile& file, ElfAddr address);
std::optional<PltTarget> plt_target(const ElfFile& file, ElfAddr entry);

// Each architecture has its own of these two.
ElfAddr plt_entry_start(const ElfFile& file, const Elf64_Shdr& section, ElfAddr address);
std::optional<std::uint64_t> got_slot_of(const ElfFile& file, ElfAddr entry);

}  // namespace jvmbpf
