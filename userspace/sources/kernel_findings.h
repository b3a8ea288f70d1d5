#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace jvmbpf {

struct KernelFinding {
  enum Verdict : std::uint8_t { kFine, kLimits, kBlocksRecording };
  Verdict verdict;
  std::string text;  // Unless it is fine, with the next step.
};

// Tries what a recording needs, down to loading the BPF programs, and samples nothing.
std::vector<KernelFinding> examine_kernel();

}  // namespace jvmbpf
