#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "symbolizer/elf/elf_file.h"
#include "symbolizer/elf/native_module.h"
#include "tests/support/child.h"
#include "tests/support/temp_dir.h"

namespace jvmbpf::test {

// C with an exported `outer` that inlines `middle` and `inner`, a static `hidden`, and a call to
// `puts`. The label `in_inner` marks an instruction on line 3.
std::string compile_sample(const TempDir& directory, const Command& flags = {},
                           const std::string& compiler = "gcc");

ElfFile open_elf(const std::string& path);
FileOffset offset_of(const std::string& path, const std::string& symbol, std::uint64_t plus = 0);

// A module with a frame table of its own.
class Named {
 public:
  // `path` lies within `root`.
  explicit Named(const std::string& path, const std::string& root = "");

  Frame function(FileOffset offset);
  std::string name(FileOffset offset) { return std::string{function(offset).name}; }
  // "NAME" or "NAME:LINE", innermost first.
  std::vector<std::string> chain(FileOffset offset);

  FrameTable frames;
  NativeModule module;
};

}  // namespace jvmbpf::test
