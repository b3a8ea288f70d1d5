#pragma once

// The files of code that a process has, or is about to have.

#include <string>
#include <vector>

#include "base/fd.h"
#include "base/result.h"
#include "base/types.h"

namespace jvmbpf {

struct CodeFile {
  std::string path;
  Fd fd;
  bool is_mapped = false;
};

// The very files that it maps, even if they were deleted or are in a container. Fails if it has
// some and none can be opened.
Result<std::vector<CodeFile>> mapped_code_files(Pid pid);

// What running `program` here will load, as far as can be told without running anything: itself or
// its interpreter, the libraries that it links, and for a Java launcher those of its JDK.
std::vector<CodeFile> expected_code_files(const std::string& program);

}  // namespace jvmbpf
