#pragma once

#include <functional>
#include <span>
#include <vector>

#include "userspace/record/events/collector.h"
#include "userspace/record/kernel/sideband.h"
#include "userspace/record/pipeline/labeller.h"
#include "userspace/record/pipeline/process_budgets.h"
#include "userspace/record/pipeline/stack_builder.h"

namespace jvmbpf {

// The reader thread's stage: from the kernel's records to samples with a thread and a stack.
class Resolver {
 public:
  Resolver(const RecordOptions& options, std::uint32_t cgroup_hierarchy, Sampler& sampler,
           Sideband& sideband, FrameTable& frames);

  // In the order of their ids.
  void add_event(EventSource& source) { events_.push_back(&source); }

  // Gets ready for a process that may have had no sample, and puts it in the recording.
  ProcessImage& adopt(Pid pid, Batch& batch);
  // Those that were sampled or adopted, and have not ended. `visit` must adopt none.
  void for_each_process(const std::function<void(ProcessImage&)>& visit);
  void for_each_jvm(const std::function<void(const std::shared_ptr<SampledProcess>&)>& visit) const;
  // Tells of each process, in the target or not, that was forked or has mapped a file of code.
  void watch_new_code(std::function<void(Pid)> watcher) {
    code_watchers_.push_back(std::move(watcher));
  }
  [[nodiscard]] ProcessCode& code() { return code_; }

  void resolve(std::span<const RawSample> samples, Batch& batch);
  // One that didn't come through the ring, as part of the current round.
  void resolve(const RawSample& sample, Batch& batch);
  // About once a second: forgets what has ended.
  void sweep(Nanos time, Batch& batch);
  // After the last sample.
  void finish(Batch& batch);

 private:
  void follow_events(Batch& batch);
  SampledProcess& catch_up(ProcessImage& image, Pid task, Batch& batch);
  void look_for_jvm(ProcessImage& image, Pid task);
  static void retire(ProcessImage& image, Batch& batch);

  const RecordOptions& options_;
  Sideband& sideband_;
  FrameTable& frames_;
  ProcessTable processes_;
  ProcessCode code_;
  StackBuilder stacks_;
  Labeller labeller_;
  ProcessBudgets budgets_;
  std::vector<std::weak_ptr<SampledProcess>> jvms_;
  std::vector<EventSource*> events_;
  std::vector<std::function<void(Pid)>> code_watchers_;
  std::uint64_t next_key_ = 1;
  std::uint64_t round_ = 0;
};

}  // namespace jvmbpf
