#pragma once

#include <map>
#include <string>

#include "symbolizer/elf/elf_file.h"

namespace jvmbpf {

// `memcpy` and its like are indirect functions: the symbol is a resolver, which picks one of
// several variants for the CPU. Stripping takes the variants' names, though they are the hottest
// code in libc. This gives each address that a resolver can pick that resolver's name. x86 only.
std::map<ElfAddr, std::string> name_variants_of_indirect_functions(const ElfFile& file);

}  // namespace jvmbpf
