#pragma once

#include <absl/container/node_hash_map.h>

#include <deque>
#include <optional>
#include <vector>

#include "bpf/waits/abi.h"
#include "userspace/record/events/collector.h"
#include "userspace/record/events/waits/pick_budget.h"
#include "userspace/record/kernel/bpf_programs.h"
#include "userspace/record/pipeline/held_files.h"

namespace jvmbpf {

struct SampledProcess;

// The loaded programs of one event of bpf/waits.bpf.c.
struct WaitPrograms {
  // `hooks` are attached in their order.
  static Result<WaitPrograms> load(Session& session, const wait_config& config,
                                   std::vector<const char*> hooks, const char* iterator);

  BpfPrograms programs;
  std::vector<const char*> hooks;
  BpfLink iterator;
  wait_control* control = nullptr;
  Nanos min = 0;
};

// Makes samples of waits. The kernel side reports those that end. Those that go on are found by a
// task iterator and walked here, once; each later listing adds the time that has passed.
class WaitSource : public EventSource {
 public:
  Result<void> start(Batch& batch) override;
  void each_round(Batch& batch) override;
  void each_chunk(Nanos time, Batch& batch) override;
  void take(ProcessImage& image, const sample_record& record, StagedSample sample,
            Batch& batch) override;
  void end_file(Batch& batch) override;
  void stop() override;
  void finish(Nanos end, Batch& batch) override;
  [[nodiscard]] std::uint64_t map_bytes() const override { return kernel_.programs.map_bytes(); }

 protected:
  WaitSource(Session& session, WaitPrograms programs, Nanos least_threshold);

  // Gives a wait's stack its leaf. Called once, when the stack is made.
  virtual void dress(StagedSample& sample, wait_detail detail) = 0;
  // A wait has been accounted for. `end` is absent if it outlasts the recording.
  virtual void close(const StagedSample& /*stack*/, Nanos /*since*/, Nanos /*until*/,
                     std::optional<wait_detail> /*end*/, Batch& /*batch*/) {}
  [[nodiscard]] PickBudget& budget() { return budget_; }

 private:
  using Key = std::pair<Pid, Nanos>;  // The thread, and when it began to wait.
  struct OpenWait {
    std::optional<StagedSample> at_switch_out;  // Its weight: how many waits it stands for.
    std::optional<StagedSample> listed;         // Right only if the wait outlasted `walked_at`.
    Nanos walked_at = 0;
    Nanos accounted_until = 0;
    Nanos last_seen = 0;
    HeldFiles files;
    std::weak_ptr<SampledProcess> process;
  };
  struct Unwalked {
    listed_wait wait;
    listed_stack stack;
  };

  Result<std::size_t> list(Nanos min_age, Batch& batch);
  void list_or_warn(Nanos min_age, Batch& batch);
  void extend(const Key& key, OpenWait& wait, wait_detail detail, Nanos time, Batch& batch);
  void walk_until(Nanos deadline, Batch& batch);
  void end_wait(const sample_record& record, StagedSample sample, Batch& batch);
  [[nodiscard]] Nanos within_recording(Nanos time) const;

  Session& session_;
  WaitPrograms kernel_;
  PickBudget budget_;
  std::vector<BpfLink> hooks_;
  absl::node_hash_map<Key, OpenWait> open_;
  std::deque<Unwalked> unwalked_;
  Nanos last_listing_ = 0;
  Nanos next_listing_ = 0;
  bool has_warned_ = false;
};

}  // namespace jvmbpf
