#pragma once

#include <absl/container/node_hash_map.h>

#include <deque>
#include <optional>
#include <vector>

#include "bpf/sampler_abi.h"
#include "bpf/waits/abi.h"
#include "skeletons/waits_bpf.h"
#include "userspace/batch/held_files.h"
#include "userspace/events/event_source.h"
#include "userspace/events/waits/pick_budget.h"
#include "userspace/events/waits/thread_totals.h"
#include "userspace/system/bpf_programs.h"

namespace jvmbpf {

using WaitProgramSet = decltype(waits_bpf::progs);
using WaitProgram = bpf_program* WaitProgramSet::*;

// The loaded programs of one event of bpf/waits/waits.bpf.c.
struct WaitPrograms {
  // `hooks` are attached in their order.
  static Result<WaitPrograms> load(const Source& source, const wait_config& config,
                                   const std::vector<WaitProgram>& hooks, WaitProgram iterator);

  // What it writes. `time` is the listing's.
  Result<std::string> run_iterator(Nanos time) const;

  BpfPrograms<waits_bpf> programs;
  std::vector<bpf_program*> hooks;
  BpfLink iterator;
  wait_control* control = nullptr;
  Nanos min = 0;
};

template <typename Record>
std::vector<Record> records_in(std::string_view bytes) {
  std::vector<Record> records(bytes.size() / sizeof(Record));
  bytes.copy(reinterpret_cast<char*>(records.data()), records.size() * sizeof(Record));
  return records;
}

// Walks it in live memory, which is right only if the thread has not run since it was listed. The
// sample goes to the take() of its event.
void walk_listed_stack(const listed_stack& stack, Resolver& resolver, Batch& batch);

// Then all that waits at the start is the copy of us that will become the command.
bool starts_with_its_command(const Session& session);

// Makes samples of waits. The kernel side reports those that end. Those that go on are found by a
// task iterator and walked here, once; each later listing adds the time that has passed.
class WaitSource : public EventSource {
 public:
  // From the factory, since it is slow: follows every thread, though nothing counts until start().
  Result<void> attach();

  Result<void> start(Batch& batch) override;
  void each_round(Batch& batch) override;
  void each_chunk(Nanos time, Batch& batch) override;
  void take(ProcessImage& image, const RawSample& input, StagedSample sample,
            Batch& batch) override;
  void set_period(Nanos period, Batch& batch) override;
  void end_file(Batch& batch) override;
  void stop() override;
  void finish(Nanos end, Batch& batch) override;
  [[nodiscard]] std::uint64_t map_bytes() const override { return kernel_.programs.map_bytes(); }

 protected:
  WaitSource(Session& session, WaitPrograms programs, Nanos least_threshold);

  // Gives a wait's stack its leaf. Called once, when the stack is made.
  virtual void add_event_frames(StagedSample& sample, const RawSample& input) = 0;
  // A wait has been accounted for. `end` is null if it outlasts the recording.
  virtual void close(const StagedSample& /*stack*/, Nanos /*since*/, Nanos /*until*/,
                     const RawSample* /*end*/, Batch& /*batch*/) {}
  // Who a thread was blocked for, in that part of a wait that has ended, or that goes on.
  virtual std::vector<StagedWaker> wakers_of_ended(SampledProcess& /*process*/,
                                                   const RawSample& /*end*/, TimeRange /*time*/,
                                                   Batch& /*batch*/) {
    return {};
  }
  virtual std::vector<StagedWaker> wakers_of_lasting(SampledProcess& /*process*/, Pid /*inner_tid*/,
                                                     TimeRange /*time*/, Batch& /*batch*/) {
    return {};
  }
  // The thread was in poll() at the start, with its one pollfd at that address.
  virtual void found_polling(Pid /*tid*/, VirtAddr /*address*/) {}
  // The waits of the agent's threads are not the program's.
  static bool is_own_thread(const sample_record& record);
  [[nodiscard]] PickBudget& budget() { return budget_; }
  [[nodiscard]] ThreadTotals& totals() { return totals_; }
  [[nodiscard]] const WaitPrograms& kernel() const { return kernel_; }

 private:
  using Key = std::pair<Pid, Nanos>;  // The thread, and when it began to wait.
  struct OpenWait {
    std::optional<StagedSample> listed;  // Right only if the wait outlasted `walked_at`.
    Nanos walked_at = 0;
    Nanos accounted_until = 0;
    Nanos last_seen = 0;
    HeldFiles files;
    std::weak_ptr<SampledProcess> process;
    Pid inner_tid{};
    bool may_have_wakers = true;  // Before it ends.
  };
  struct Unwalked {
    listed_wait wait;
    listed_stack stack;
  };

  void settle_totals(Batch& batch);
  Result<std::size_t> list(Nanos min_age, Batch& batch);
  void list_or_warn(Nanos min_age, Batch& batch);
  void extend(const Key& key, OpenWait& wait, wait_detail detail, Nanos time, Batch& batch);
  void walk_until(Nanos deadline, Batch& batch);
  void end_wait(SampledProcess& process, const RawSample& input, StagedSample sample, Batch& batch);
  [[nodiscard]] Nanos within_recording(Nanos time) const;
  void tell_budgets();

  Session& session_;
  WaitPrograms kernel_;
  PickBudget budget_;
  Nanos least_long_wait_;
  PickBudget long_budget_;  // A larger one, for waits that are seen however busy the target is.
  ThreadTotals totals_;
  std::vector<BpfLink> hooks_;
  absl::node_hash_map<Key, OpenWait> open_;
  std::deque<Unwalked> unwalked_;
  Nanos last_listing_ = 0;
  Nanos next_listing_ = 0;
  bool has_warned_ = false;
  bool has_thinned_long_waits_ = false;
};

}  // namespace jvmbpf
