#pragma once

// What the reader thread hands to the naming thread. The reader does what can't wait, because the
// process may change or exit; naming native code and writing the file can.

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/frame.h"
#include "symbolizer/jit/jit_names.h"
#include "userspace/profile/model.h"
#include "userspace/system/sideband.h"
#include "userspace/tracker/mapped_files.h"

namespace jvmbpf {

// The reader only holds and passes on these two. Their members are the naming thread's.
struct ProcessSlot {
  std::optional<Process> description;
  std::uint64_t file = 0;  // The one in which it has `id`.
  ProcessId id{};
  std::optional<std::uint64_t> ended_in_file;
  JitNames jit_names;
};
struct ThreadSlot {
  std::shared_ptr<ProcessSlot> process;
  std::optional<Thread> description;
  std::uint64_t file = 0;
  ThreadId id{};
};

// A frame that is named already, or an address that is still to be.
struct Site {
  enum class Kind : std::uint8_t { kNamed, kKernel, kFile, kGenerated };

  static Site named(FrameId frame) { return {Kind::kNamed, raw(frame)}; }
  static Site kernel(VirtAddr address) { return {Kind::kKernel, raw(address)}; }
  static Site generated(VirtAddr address) { return {Kind::kGenerated, raw(address)}; }
  static Site in_file(MappedFile& file, FileOffset offset) {
    return {Kind::kFile, raw(offset), &file};
  }

  Kind kind;
  std::uint64_t value;
  MappedFile* file = nullptr;  // Lives until it is among CodeChanges::unused_files.
};

struct StagedSample;

// As Waker.
struct StagedWaker {
  WakerKind kind{};
  TimeRange time{};
  std::uint32_t share = 1;
  std::shared_ptr<ThreadSlot> thread{};         // These two may be null.
  std::shared_ptr<const StagedSample> stack{};  // From hold_with_files().
};

struct StagedSample {
  std::shared_ptr<ThreadSlot> thread;
  Nanos time = 0;  // An interval's start.
  Nanos duration = 0;
  std::uint64_t weight = 0;
  Nanos seen_after = 0;          // As in Sample.
  std::uint64_t virtual_id = 0;  // Of `thread`.
  std::uint16_t cpu = 0;
  EventId event{};
  ThreadState state = ThreadState::kRunning;
  bool is_spread = false;       // A sum of what happened at unknown times within its duration.
  bool on_idle_cpu = false;     // It counts only if its stack shows interrupt work.
  bool in_scheduler = false;    // Its frames from `schedule` on say nothing, and are left out.
  std::string_view cut_reason;  // A literal.
  std::vector<Site> sites;      // Leaf first.
  std::vector<StagedWaker> wakers;
  std::shared_ptr<const Labels> labels;
};

constexpr const char* kLostRingFull = "ring full";  // A cause in Batch::lost.

// What goes into the recording. The naming thread applies the members in this order.
struct Batch {
  struct ProcessUpdate {
    std::shared_ptr<ProcessSlot> slot;
    Process process;
    JitNames jit_names;
  };
  struct ThreadUpdate {
    std::shared_ptr<ThreadSlot> slot;
    Pid tid;
    std::string name;
    std::uint64_t virtual_id = 0;
  };
  struct Reading {
    std::string name;
    std::shared_ptr<ProcessSlot> process;  // Null for the machine.
    Nanos time;
    std::int64_t value;
  };

  struct StagedSpan {
    Span span;  // Its start is on CLOCK_MONOTONIC, and the slots give its ids.
    std::shared_ptr<ProcessSlot> process;
    std::shared_ptr<ThreadSlot> thread;  // May be null.
  };

  std::vector<ProcessUpdate> processes;
  std::vector<std::shared_ptr<ProcessSlot>> ended;
  std::vector<ThreadUpdate> threads;

  std::vector<StagedSample> samples;
  std::vector<Reading> readings;
  std::vector<StagedSpan> spans;
  Counts lost;
  std::vector<std::string> notes;
  std::vector<std::string> lasting_notes;  // They hold for every later file of `watch` too.
};

// What the names of a batch's sites depend on.
struct CodeChanges {
  std::vector<SidebandEvent::KernelCode> kernel_code;
  std::vector<std::shared_ptr<MappedFile>> unused_files;
};

}  // namespace jvmbpf
