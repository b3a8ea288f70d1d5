#include "userspace/events/java/virtual_lock_waits.h"

#include "userspace/events/java/agent_event.h"

namespace jvmbpf {

VirtualLockWaits::VirtualLockWaits(Session& session, EventId event)
    : frames_(session.frames), event_(event), sampler_(VirtualThreadSampler::of(session)) {
  sampler_->add_taker(std::bind_front(&VirtualLockWaits::take, this));
}

void VirtualLockWaits::each_round(Batch& batch) { sampler_->each_round(batch); }

void VirtualLockWaits::take(SampledProcess& process, const UnmountedThread& thread,
                            StagedSample sample, Batch& batch) {
  constexpr std::size_t kMostUnreported = 10'000;
  const std::pair key{process.key, thread.id};
  if (!thread.lock || !thread.lock->is_monitor) unreported_.erase(key);
  if (!thread.lock) return;
  sample.event = event_;
  sample.state = ThreadState::kSleeping;
  const std::string name = class_name_of_class(thread.lock->class_name);
  sample.sites.insert(
      sample.sites.begin(),
      Site::named(frames_.lease().intern({.name = name, .kind = FrameKind::kLabel})));
  if (!thread.lock->is_monitor) return batch.samples.push_back(std::move(sample));
  if (unreported_.size() == kMostUnreported) unreported_.erase(unreported_.begin());
  StagedSample& sum = unreported_[key];
  if (sum.thread) {
    const Nanos earlier = sample.time - sum.time;
    sample.time -= earlier;
    sample.duration += earlier;
    sample.seen_after += earlier;
    sample.weight += sum.weight;
  }
  sum = std::move(sample);
}

void VirtualLockWaits::finish(Nanos end, Batch& batch) {
  constexpr Nanos kStillHasItsFrames = 30 * kSecond;
  sampler_->finish(end, batch);
  for (auto& [key, sum] : std::exchange(unreported_, {})) {
    if (sum.time + sum.duration > end - kStillHasItsFrames) batch.samples.push_back(std::move(sum));
  }
}

}  // namespace jvmbpf
