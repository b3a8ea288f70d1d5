#pragma once

#include <cstdint>
#include <set>
#include <string>

#include "base/result.h"
#include "symbolizer/unwind/host_walker.h"

namespace jvmbpf {

// Saves cut walks as replay cases: one for each sampled instruction, and a hundred at most.
class ReplayFolder {
 public:
  // Makes the folder if need be. Call it before recording, since saving reports nothing.
  static Result<void> prepare(const std::string& path);

  // With an empty path, nothing is saved.
  explicit ReplayFolder(std::string path) : path_(std::move(path)) {}

  void save_if_cut(const WalkInput& input, const WalkResult& result);

 private:
  std::string path_;
  std::set<std::uint64_t> saved_;
};

}  // namespace jvmbpf
