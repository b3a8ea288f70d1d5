#pragma once

// Reading a process's memory can hang only if it maps a file from a server. So the memory of one
// that is known to map none needs no stand-in, until it maps another file that might have one.

#include <cstdint>
#include <optional>

#include "base/types.h"

namespace jvmbpf {

// Gives a number that has changed by the time that the process has mapped a file that is on no
// disk. Nothing if it can't tell.
using MappingCounter = std::optional<std::uint64_t> (*)(Pid);
void use_mapping_counter(MappingCounter counter);

// Whether one process's memory can be read with no stand-in. For one thread.
class ServedMappingCheck {
 public:
  explicit ServedMappingCheck(Pid pid) : pid_(pid) {}

  // Ask before each read.
  bool maps_none();

 private:
  // Looking costs about as much as this many reads through a stand-in.
  static constexpr std::uint64_t kReadsPerLook = 64;

  Pid pid_;
  std::optional<std::uint64_t> none_at_count_;
  std::uint64_t reads_until_look_ = kReadsPerLook;
};

}  // namespace jvmbpf
