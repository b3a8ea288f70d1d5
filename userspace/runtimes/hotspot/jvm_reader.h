#pragma once

#include <optional>
#include <string>

#include "base/frame_table.h"
#include "bpf/unwind/walk.h"
#include "symbolizer/hotspot/jvm_memory.h"
#include "symbolizer/hotspot/naming/java_namer.h"
#include "symbolizer/hotspot/thread_names.h"
#include "userspace/runtimes/hotspot/heap_readers.h"
#include "userspace/runtimes/runtime.h"

namespace jvmbpf {

// Reads one JVM from outside: its layout, its names and its use of memory.
class JvmReader {
 public:
  JvmReader(const FoundRuntime& found, FrameTable& frames);
  JvmReader(const JvmReader&) = delete;  // Its members refer to each other.

  // The error's code is EAGAIN while the JVM is starting.
  Result<void> read_layout();
  // Before each group of samples, once all of them have been taken.
  void begin_round();
  // For one that may have been taken since, such as a listed thread's.
  void catch_up_with(Nanos sample_time);
  // Also while it has no samples, so that our memory follows what runs, however many JVMs there
  // are.
  void forget_unused_code(Nanos time);

  [[nodiscard]] const Result<ProcessMemory>& memory() const { return memory_; }
  // These two are null until its tables have been read.
  [[nodiscard]] const VmStructs* vm() const { return vm_ ? &*vm_ : nullptr; }
  JvmMemoryReader* memory_reader();
  // These two are null until read_layout() has succeeded.
  [[nodiscard]] const hotspot_layout* layout() const { return layout_ ? &*layout_ : nullptr; }
  [[nodiscard]] JavaNamer* namer() { return namer_ ? &*namer_ : nullptr; }
  // For process_entry::epoch_address.
  [[nodiscard]] std::uint64_t epoch_address() const { return namer_ ? namer_->epoch_address() : 0; }

  // Null while they can't be read.
  JavaThreadNames* thread_names();
  HeapReaders* heap();

 private:
  void renew_namer();

  FrameTable namer_frames_;
  Result<ProcessMemory> memory_;
  Result<std::shared_ptr<const ElfFile>> libjvm_;
  std::uint64_t load_bias_ = 0;
  Nanos batch_began_ = 0;
  Nanos next_forgetting_ = 0;
  std::optional<VmStructs> vm_;
  std::optional<hotspot_layout> layout_;
  std::optional<JavaNamer> namer_;
  std::optional<JavaThreadNames> thread_names_;
  std::optional<JvmMemoryReader> memory_reader_;
  std::unique_ptr<HeapReaders> heap_;
};

}  // namespace jvmbpf
