#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>

#include "base/fd.h"
#include "base/frame_table.h"
#include "base/types.h"

namespace jvmbpf {

// Names the code of one mapped file. For one thread at a time.
class NativeModule {
 public:
  // Reads the headers and opens the debug file; tables load on first use. `path` is the file's name
  // in `process_root`, which may be empty and is not kept. A missing or bad `file` gives unnamed
  // frames. `frames` must outlive the module.
  static NativeModule open(Fd file, std::string path, const Fd& process_root, FrameTable& frames);

  NativeModule(NativeModule&&) noexcept;
  NativeModule& operator=(NativeModule&&) noexcept;
  ~NativeModule();

  // At least one frame, innermost first, valid until the next call. For a caller, pass an offset
  // within the call instruction.
  std::span<const FrameId> frames_at(FileOffset offset);

  // An estimate of the heap in use.
  [[nodiscard]] std::size_t memory_bytes() const;
  // Frees the tables and caches, which load again when needed. Unlike a new open(), this works
  // after the process has gone.
  void release_memory();

 private:
  class State;
  explicit NativeModule(std::unique_ptr<State> state);
  std::unique_ptr<State> state_;
};

}  // namespace jvmbpf
