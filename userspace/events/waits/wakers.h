#pragma once

#include <absl/container/flat_hash_map.h>

#include "bpf/waits/abi.h"
#include "userspace/events/waits/handoffs.h"

namespace jvmbpf {

// Says who each wait of `wall` or `offcpu` was for.
class Wakers {
 public:
  Wakers(FrameTable& frames, std::shared_ptr<Handoffs> handoffs)
      : frames_(frames), handoffs_(std::move(handoffs)) {}

  void each_round();
  // A WAIT_WAKER, which comes before the end of its wait.
  void take(const sample_record& record, StagedSample waker);

  // `time` is a part of the wait for which the thread was blocked.
  std::vector<StagedWaker> of_ended(SampledProcess& process, const RawSample& end, TimeRange time,
                                    Batch& batch);
  // Only a lock has a holder before the wait ends. Empty for any other wait.
  std::vector<StagedWaker> of_lasting(SampledProcess& process, Pid inner_tid, TimeRange time,
                                      Batch& batch);

  [[nodiscard]] std::uint64_t map_bytes() const {
    return handoffs_->map_bytes(handoffs_.use_count());
  }

 private:
  struct Pending {
    std::uint64_t since;
    std::shared_ptr<const StagedSample> waker;
  };

  FrameTable& frames_;
  std::shared_ptr<Handoffs> handoffs_;
  absl::flat_hash_map<Pid, Pending> pending_;  // By the tid of the thread that was woken.
  Nanos next_sweep_ = 0;
};

}  // namespace jvmbpf
