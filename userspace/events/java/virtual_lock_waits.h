#pragma once

#include <map>

#include "userspace/events/java/virtual_thread_sampler.h"

namespace jvmbpf {

// The `lock` samples of unmounted virtual threads. The agent times a wait for a monitor when it
// ends, so only those that have not ended with the recording come from here.
class VirtualLockWaits {
 public:
  VirtualLockWaits(Session& session, EventId event);
  VirtualLockWaits(const VirtualLockWaits&) = delete;  // The sampler refers to it.

  void each_round(Batch& batch);
  [[nodiscard]] Nanos wants_round_by() const { return sampler_->wants_round_by(); }
  void note_reported(const SampledProcess& process, std::uint64_t virtual_id) {
    unreported_.erase({process.key, virtual_id});
  }
  void finish(Nanos end, Batch& batch);

 private:
  void take(SampledProcess& process, const UnmountedThread& thread, StagedSample sample,
            Batch& batch);

  FrameTable& frames_;
  EventId event_;
  std::shared_ptr<VirtualThreadSampler> sampler_;
  std::map<std::pair<std::uint64_t, std::uint64_t>, StagedSample> unreported_;  // Each is a sum.
};

}  // namespace jvmbpf
