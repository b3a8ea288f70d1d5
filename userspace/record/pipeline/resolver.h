#pragma once

#include <functional>
#include <span>
#include <vector>

#include "userspace/record/kernel/sideband.h"
#include "userspace/record/pipeline/labeller.h"
#include "userspace/record/pipeline/stack_builder.h"

namespace jvmbpf {

// The reader thread's stage: from the kernel's records to samples with a thread and a stack.
class Resolver {
 public:
  Resolver(const RecordOptions& options, std::uint32_t cgroup_hierarchy, Sampler& sampler,
           Sideband& sideband, FrameTable& frames);

  // Gets ready for a process before its first sample.
  void prepare(Pid pid);
  void resolve(std::span<const RawSample> samples, Batch& batch);
  // About once a second: forgets what has ended, and visits each sampled process that hasn't.
  void sweep(Nanos time, Batch& batch, const std::function<void(SampledProcess&)>& visit);
  // After the last sample.
  void finish(Batch& batch);

 private:
  void follow_events(Batch& batch);
  SampledProcess& catch_up(ProcessImage& image, Pid task, Batch& batch);
  void look_for_jvm(ProcessImage& image, Pid task);
  void resolve(const RawSample& sample, Batch& batch);
  static void retire(ProcessImage& image, Batch& batch);

  const RecordOptions& options_;
  Sideband& sideband_;
  FrameTable& frames_;
  ProcessTable processes_;
  ProcessCode code_;
  StackBuilder stacks_;
  Labeller labeller_;
  std::vector<std::weak_ptr<SampledProcess>> jvms_;
  std::uint64_t next_key_ = 1;
  std::uint64_t round_ = 0;
};

}  // namespace jvmbpf
