#pragma once

#include <cstdint>

#include "base/fd.h"
#include "base/memory.h"
#include "base/result.h"
#include "symbolizer/hotspot/vm_structs.h"

namespace jvmbpf {

// While it lives, the JVM keeps debug information between safepoints in the code that it compiles,
// so inlined methods and lines are exact there. It writes one byte: the flag DebugNonSafepoints.
class DebugInfoSwitch {
 public:
  // Leaves alone a flag that is on already, or that the JVM's options turn off.
  static Result<DebugInfoSwitch> turn_on(Pid pid, const VmStructs& vm, const Memory& memory);
  DebugInfoSwitch(DebugInfoSwitch&&) noexcept = default;
  DebugInfoSwitch& operator=(DebugInfoSwitch&&) = delete;
  ~DebugInfoSwitch();

 private:
  DebugInfoSwitch(Fd memory, std::uint64_t flag) : memory_(std::move(memory)), flag_(flag) {}

  Fd memory_;  // Writes through it fail once the program has exited. Closed if we changed nothing.
  std::uint64_t flag_;
};

}  // namespace jvmbpf
