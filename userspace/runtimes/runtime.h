#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "bpf/sampler_abi.h"
#include "symbolizer/unwind/host_walker.h"
#include "userspace/batch/batch.h"
#include "userspace/batch/thread_naming.h"
#include "userspace/sources/raw_sample.h"
#include "userspace/tracker/address_space.h"
#include "userspace/tracker/mapped_files.h"

namespace jvmbpf {

// A sample's user frames, once its walk has been finished.
struct WalkedStack {
  std::vector<raw_frame> frames;  // Leaf first.
  std::span<const raw_frame> heap_frames;
  stop_reason stop = STOP_NONE;
  AddressSpace* space = nullptr;  // The process's.
};

// One of the runtime's own, such as Python's GIL.
struct RuntimeLock {
  std::optional<Pid> holder;  // Its inner tid.
};

// What runs one process's managed code, such as a JVM. It is asked two things: what a walk of the
// process needs, and the names of the raw frames that are not native. The reader thread's.
class Runtime {
 public:
  virtual ~Runtime() = default;

  // Before each sample. `round` changes once per group of samples, when all of them have been
  // taken. True if fill() has something new for the kernel side.
  virtual bool begin_round(std::uint64_t round) = 0;
  virtual void fill(process_entry& entry) const = 0;
  // For code_mapping::directory: how a walk gets through code that no file holds.
  [[nodiscard]] virtual std::uint32_t generated_code_directory() const {
    return DIRECTORY_FRAME_POINTERS;
  }
  // Until then its names may soon go, so the reader should hurry.
  [[nodiscard]] virtual Nanos eager_until() const { return 0; }
  // The process's, if the runtime keeps that open.
  [[nodiscard]] virtual const Memory* open_memory() const { return nullptr; }

  // As fill(), for a walk on the host, whose input begins at `start`. If it moves that up by a
  // frame, it gives the frame.
  virtual std::optional<FrameId> prepare_walk(walk_position& /*start*/, WalkInput& /*input*/) {
    return std::nullopt;
  }
  // After a walk that read the process later than the sample's `time`: cuts off what may have
  // changed meanwhile. Gives sample_record::epoch.
  virtual std::uint64_t check_late_walk(Nanos /*time*/, WalkResult& /*walk*/) { return NO_EPOCH; }

  // Before anything else is asked about a sample.
  virtual void meet(const RawSample& /*sample*/) {}
  // Puts the frames that it keeps on the heap among the others, each as a FRAME_NAMED.
  virtual void place_frames(const RawSample& /*sample*/, WalkedStack& /*walked*/) {}
  // Adds the frames that `frame` stands for, leaf first, if that is one of its own on the stack.
  virtual void name(const raw_frame& /*frame*/, const sample_record& /*sample*/,
                    std::vector<FrameId>& /*out*/) {}
  // A thread's name, from the bytes that the kernel side sent, if fill() asked for them. `before`
  // is the name that it had until now.
  [[nodiscard]] virtual std::optional<std::string> sent_thread_name(
      std::span<const std::byte> /*bytes*/, std::string_view /*comm*/,
      std::string_view /*before*/) const {
    return std::nullopt;
  }
  // The one that the sample's thread was carrying.
  virtual std::optional<VirtualThread> virtual_thread_of(const RawSample& /*sample*/) {
    return std::nullopt;
  }
  // Its name as it is now.
  virtual std::optional<std::string> thread_name(Pid /*inner_tid*/, std::string_view /*comm*/) {
    return std::nullopt;
  }
  // The one that the sample's thread was waiting for.
  [[nodiscard]] virtual std::optional<RuntimeLock> awaited_lock(const RawSample& /*sample*/) const {
    return std::nullopt;
  }
  // Whether describe() has something new to say.
  virtual bool take_news() { return false; }
  virtual void describe(Process& /*process*/) const {}

  // Adds a tick to this batch, or holds it until more of its names have come.
  virtual void deliver(StagedSample sample, const sample_record& /*header*/, Batch& batch) {
    batch.samples.push_back(std::move(sample));
  }
  // In every round, sampled or not.
  virtual void poll(const FindThread& /*find_thread*/, Batch& /*batch*/) {}
  // Adds what it still holds, and undoes what was done to the process.
  virtual void finish(Batch& /*batch*/) {}
};

// A process that maps a runtime's file.
struct FoundRuntime {
  Pid pid;
  Nanos started;  // 0 if it is older than the recording.
  const MappedRange& code;
  MappedFile& file;
};

// A row of record/runtime_table.cpp.
struct RuntimeKind {
  bool (*is_its_file)(std::string_view path);
  // Gives null if the file holds no such runtime after all.
  std::function<std::unique_ptr<Runtime>(const FoundRuntime&)> open;
  // For one that programs of any name can have linked in.
  bool (*is_linked_into)(const ElfFile& program) = nullptr;
  // As generated_code_directory(), for a process that ended before it could be opened.
  std::uint32_t unopened_code = DIRECTORY_FRAME_POINTERS;
  bool has_heap_frames = false;  // Only the kernel side can read those of a running thread.
};

}  // namespace jvmbpf
