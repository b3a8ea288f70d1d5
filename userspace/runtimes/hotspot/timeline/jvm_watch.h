#pragma once

#include <map>
#include <memory>
#include <optional>

#include "userspace/batch/batch.h"
#include "userspace/runtimes/hotspot/timeline/jit_parser.h"
#include "userspace/runtimes/hotspot/timeline/jvm_counters.h"

namespace jvmbpf {

// Follows one JVM's logs and counters. It only reads, and a quiet JVM costs two words a round.
class JvmWatch {
 public:
  // False until the JVM has made all its counters.
  static bool can_begin(const VmStructs& vm, const Memory& memory);
  // Keeps what happened from `since` on. `memory` must outlive it.
  JvmWatch(Pid pid, const VmStructs& vm, const Memory& memory, std::shared_ptr<ProcessSlot> slot,
           Nanos since, Batch& batch);

  // Leaves out all that has happened so far, at `since`.
  void count_from(Nanos since);
  void poll(Nanos time, Batch& batch);
  // About once a second: the totals, and what no counter tells of.
  void read_all(Nanos time, Batch& batch);
  // The same, with the pause that goes on.
  void finish(Nanos end, Batch& batch);
  // When it must be polled for its logs not to overflow, if that is sooner than usual.
  [[nodiscard]] std::optional<Nanos> hurried_poll() const;

 private:
  void read_pauses(Batch& batch);
  void read_compilations(Batch& batch);
  void pace(std::uint64_t safepoints, Nanos elapsed);
  EventLog::News read(std::optional<EventLog>& log);
  void add(Span span, Batch& batch);

  Pid pid_;
  std::shared_ptr<ProcessSlot> slot_;
  Nanos since_;
  std::string collector_;
  EventLogs logs_;
  JvmCounters counters_;
  PauseParser pauses_;
  CompilationParser compilations_;

  std::optional<Nanos> origin_;  // The JVM's time 0, on our clock.
  Nanos counted_from_ = 0;
  // By gauge. The JVM counts a whole pause as it ends, and this much lay before the recording.
  std::map<std::string_view, Nanos> too_early_;
  Nanos polled_at_ = 0;
  Nanos interval_;
  std::optional<std::uint64_t> safepoints_seen_, compilations_seen_;
  bool pause_is_open_ = false;
  bool has_read_pauses_ = false;
  bool has_told_of_overflow_ = false;
};

}  // namespace jvmbpf
