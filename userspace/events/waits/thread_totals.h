#pragma once

#include <absl/container/node_hash_map.h>

#include <array>
#include <optional>
#include <span>

#include "base/frame_table.h"
#include "bpf/waits/abi.h"
#include "userspace/batch/held_files.h"

namespace jvmbpf {

// The kernel side adds up each thread's time exactly, but sends only some stacks. This weighs them
// so that they come to those totals.
class ThreadTotals {
 public:
  explicit ThreadTotals(FrameTable& frames) : frames_(frames) {}

  void set_tick_period(Nanos period) { tick_period_ = period; }

  // So that totals that are only listed have a thread.
  void meet(const sample_record& record, const StagedSample& sample);
  // It stands for the open window of that part, in place of any earlier pick.
  void pick(const sample_record& record, time_part part, StagedSample stack);
  // The period, unless the thread's ticks have strayed from its time on a CPU. It may be 0.
  Nanos weigh_tick(const sample_record& record, const StagedSample& tick);
  void take_total(const sample_record& record, const StagedSample& bare, Batch& batch);
  void forget(Pid tid) { threads_.erase(tid); }
  // Writes all that is held, and forgets the threads that are not listed.
  void settle(std::span<const listed_totals> threads, Nanos time, Batch& batch);

 private:
  struct Part {
    std::optional<StagedSample> pick;
    Nanos written = 0;
    Nanos closed_at = 0;
  };
  struct Totals {
    std::uint32_t thread_start = 0;
    std::shared_ptr<ThreadSlot> thread;
    EventId event{};
    std::array<Part, TIME_PARTS> parts{};
    Nanos owed_to_ticks = 0;
    HeldFiles files;
  };

  Totals& totals_of(const sample_record& record, const StagedSample& sample);
  void close_window(Totals& totals, time_part part, Nanos total, Nanos time, Batch& batch);
  void settle_running(Totals& totals, Nanos ran, Nanos since, Nanos time, Batch& batch);
  [[nodiscard]] Nanos tolerance(Nanos lifetime) const;

  FrameTable& frames_;
  Nanos tick_period_ = 0;
  absl::node_hash_map<Pid, Totals> threads_;
};

}  // namespace jvmbpf
