#pragma once

#include <functional>
#include <span>
#include <vector>

#include "userspace/resolver/sampled_processes.h"
#include "userspace/resolver/stack_builder.h"

namespace jvmbpf {

// Takes the samples of one event.
class SampleTaker {
 public:
  virtual ~SampleTaker() = default;
  // `sample` was made from `input`. It may be changed, held or dropped.
  virtual void take(ProcessImage& /*image*/, const RawSample& /*input*/, StagedSample sample,
                    Batch& batch) {
    batch.samples.push_back(std::move(sample));
  }
};

// From raw samples to samples with a thread and a stack. The reader thread's.
class Resolver {
 public:
  Resolver(SampledProcesses& processes, ProcessCode& code, StackOptions options, FrameTable& frames)
      : processes_(processes), code_(code), stacks_(std::move(options), code, frames) {}

  // In the order of their ids.
  void add_event(SampleTaker& event) { events_.push_back(&event); }

  // One round. `after_copy` runs after each sample with a stack copy, which can take long.
  void resolve(
      std::span<const RawSample> samples, Batch& batch,
      const std::function<void()>& after_copy = [] {});
  // One that didn't come from the source, as part of the current round.
  void resolve(const RawSample& sample, Batch& batch);

 private:
  SampledProcesses& processes_;
  ProcessCode& code_;
  StackBuilder stacks_;
  std::vector<SampleTaker*> events_;
};

}  // namespace jvmbpf
