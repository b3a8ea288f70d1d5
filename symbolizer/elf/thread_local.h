#pragma once

#include <optional>
#include <string_view>

#include "base/memory.h"
#include "bpf/trace_context_abi.h"
#include "symbolizer/elf/elf_file.h"

namespace jvmbpf {

struct LoadedElf {
  const ElfFile& file;
  std::uint64_t load_bias;
  bool is_program;  // And no library.
  bool has_musl;    // Its process does.
};

// Where each thread has a thread-local variable that the file exports. The loader's choice is read
// from `memory`. Nothing if the file lacks it, or is not relocated yet.
std::optional<thread_local_place> find_thread_local(const LoadedElf& loaded, const Memory& memory,
                                                    std::string_view name);

}  // namespace jvmbpf
