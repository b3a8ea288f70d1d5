#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "base/frame_table.h"
#include "base/memory.h"
#include "base/result.h"
#include "bpf/unwind/abi.h"
#include "symbolizer/hotspot/vm_structs.h"

namespace jvmbpf {

// Names the Java frames of one JVM from its own memory. A frame whose code or class may have been
// replaced since the sample is `[unloaded]`, never another method. For one thread at a time.
class JavaNamer {
 public:
  // For a sample that did not read epoch_address(), or failed to.
  static constexpr std::uint64_t kNoEpoch = ~std::uint64_t{0};

  // The error's code is ENOTSUP for an unknown layout. The arguments must outlive the result.
  static Result<JavaNamer> create(const VmStructs& vm, const Memory& memory, FrameTable& frames);
  JavaNamer(JavaNamer&&) noexcept;
  JavaNamer& operator=(JavaNamer&&) noexcept;
  ~JavaNamer();

  // The 8 bytes to read from the JVM with each sample and give to append(), or 0 for none.
  [[nodiscard]] std::uint64_t epoch_address() const;

  // Call before each group of samples, once all of them have been taken. Makes no system call.
  void begin_batch();

  // Frees the copies of code that no sample has needed since the last call.
  void forget_unused_code();

  // Appends at least one frame, innermost first, for a FRAME_INTERPRETED, FRAME_COMPILED or
  // FRAME_STUB. False if that is `[unloaded]`, so that the caller can ask the agent's code map.
  bool append(const raw_frame& frame, std::uint64_t epoch, std::vector<FrameId>& out);

 private:
  class State;
  explicit JavaNamer(std::unique_ptr<State> state);
  std::unique_ptr<State> state_;
};

}  // namespace jvmbpf
