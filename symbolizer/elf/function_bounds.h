#pragma once

#include "symbolizer/elf/elf_file.h"
#include "symbolizer/elf/range_index.h"

namespace jvmbpf {

// Where each function starts and ends, going by .eh_frame, which stripping leaves in place.
RangeIndex read_function_bounds(const ElfFile& file);

}  // namespace jvmbpf
