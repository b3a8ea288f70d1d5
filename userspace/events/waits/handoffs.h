#pragma once

#include <absl/container/flat_hash_map.h>

#include <deque>
#include <memory>
#include <vector>

#include "bpf/handoffs_abi.h"
#include "skeletons/handoffs_bpf.h"
#include "symbolizer/hotspot/java_locks.h"
#include "userspace/events/event_source.h"
#include "userspace/events/waits/lock_history.h"

namespace jvmbpf {

// Hears of every Java thread that wakes another from a lock or a future. All events share one.
class Handoffs {
 public:
  static Result<std::shared_ptr<Handoffs>> of(Session& session);
  Handoffs(Session& session, BpfPrograms<handoffs_bpf> programs, handoff_control& control)
      : session_(session), programs_(std::move(programs)), control_(control) {}

  void each_round();
  // A sample that has STACK_OF_RELEASE.
  void add_stack(const SampledProcess& process, const sample_record& record, StagedSample stack);

  [[nodiscard]] bool is_lock(const SampledProcess& process, const awaited& object);
  // The lock from which the thread was last woken within that time, or 0.
  std::uint64_t lock_that_woke(const SampledProcess& process, Pid inner_tid, TimeRange time);
  // The lock that it waits for now, or 0.
  std::uint64_t lock_awaited_now(const SampledProcess& process, Pid inner_tid);
  // Each for its part of the wait.
  std::vector<StagedWaker> holders(SampledProcess& process, const LockWaitFacts& wait,
                                   Batch& batch);

  struct Task {
    TimeRange time;
    std::shared_ptr<ThreadSlot> thread;
  };
  // What other threads did before they completed the futures that this one waited for in `time`.
  std::vector<Task> take_tasks_for(SampledProcess& process, Pid tid, TimeRange time, Batch& batch);

  // For each of `owners` to add to its own.
  [[nodiscard]] std::uint64_t map_bytes(long owners) const {
    return programs_.map_bytes() / owners;
  }

 private:
  using InProcess = std::pair<std::uint64_t, std::uint64_t>;  // SampledProcess::key, and an id.
  struct Completion {
    TimeRange time;
    HandingThread thread;
  };

  void read();
  void add(const handoff& record);
  blocker_role role_of(std::uint64_t process_key, const awaited& object);
  void forget_before(Nanos time);

  Session& session_;
  BpfPrograms<handoffs_bpf> programs_;
  handoff_control& control_;
  std::unique_ptr<ring_buffer, DeleteWith<ring_buffer__free>> ring_;
  BpfLink link_;
  std::size_t records_left_ = 0;  // Of this reading.

  absl::flat_hash_map<InProcess, blocker_role> roles_;  // By class word.
  absl::flat_hash_map<InProcess, LockHistory> locks_;
  absl::flat_hash_map<InProcess, std::deque<std::pair<Nanos, std::uint64_t>>>
      wakings_;                                                         // By inner tid.
  absl::flat_hash_map<InProcess, std::deque<Completion>> completions_;  // By the waiter's tid.
  absl::flat_hash_map<InProcess, Nanos> last_completions_;  // By the completing thread's.
  absl::flat_hash_map<InProcess, Nanos> last_woken_;        // By the woken thread's.
  std::size_t kept_ = 0;                                    // At most.
  Nanos forgotten_before_ = 0;
  Nanos next_forgetting_ = 0;
};

// Null if it has ended unseen.
std::shared_ptr<ThreadSlot> slot_of(SampledProcess& process, const JavaThreadId& thread,
                                    Batch& batch);

}  // namespace jvmbpf
