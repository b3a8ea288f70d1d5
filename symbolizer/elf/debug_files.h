#pragma once

#include <optional>
#include <string>

#include "symbolizer/elf/elf_file.h"

namespace jvmbpf {

// What was split from a file when it was stripped.
struct DebugFiles {
  std::optional<ElfFile> main;
  std::optional<ElfFile> shared;  // DWARF that dwz moved to a file for a whole package.
};

// Looks by build id and by .gnu_debuglink, in `process_root` and then in our own root.
DebugFiles find_debug_files(const ElfFile& file, const std::string& path, const Fd& process_root);

// Whether that search could find anything in `process_root` that our own root lacks. What it finds
// there must not name the code of processes with other roots.
bool has_debug_files_of_its_own(const ElfFile& file, const std::string& path,
                                const Fd& process_root);

// The file behind `fd`, if it has that build id.
std::optional<ElfFile> open_with_build_id(Result<Fd> fd, const std::string& build_id);

struct SharedDwarfLink {
  std::string path;
  std::string build_id;
};
std::optional<SharedDwarfLink> shared_dwarf_link(const ElfFile& file);

// The symbols that Fedora and its kin compress into .gnu_debugdata, as a file in memory.
std::optional<ElfFile> unpack_debug_data(const ElfFile& file);

}  // namespace jvmbpf
