#include "userspace/events/waits/wakers.h"

#include "base/clock.h"
#include "userspace/events/waits/peer_name.h"

namespace jvmbpf {

void Wakers::each_round() {
  constexpr Nanos kLongestWaitForCpu = 10 * kSecond;
  handoffs_->each_round();
  const Nanos time = now();
  if (time < next_sweep_) return;
  next_sweep_ = time + kSecond;
  absl::erase_if(pending_, [&](const auto& entry) {
    return entry.second.waker->time < time - kLongestWaitForCpu;
  });
}

void Wakers::take(const sample_record& record, StagedSample waker) {
  pending_[static_cast<Pid>(record.weight)] = {record.detail[0], hold_with_files(std::move(waker))};
}

std::vector<StagedWaker> Wakers::of_ended(SampledProcess& process, const RawSample& end,
                                          TimeRange time, Batch& batch) {
  const sample_record& record = *end.header;
  const auto pending = pending_.extract(Pid{record.tid});
  const auto stack =
      pending && pending.mapped().since == record.detail[0] ? pending.mapped().waker : nullptr;
  const auto [wake_up, object] = end.payload_as<wait_end>().value_or(wait_end{});
  StagedWaker last{.time = time, .thread = stack ? stack->thread : nullptr, .stack = stack};
  if (handoffs_->is_lock(process, object)) {
    auto holders =
        handoffs_->holders(process, {Pid{record.inner_tid}, object.address, time}, batch);
    if (stack && holders.back().thread == last.thread) holders.back().stack = stack;
    return holders;
  }
  if (const auto lock = process.runtimes.awaited_lock(end)) {
    // Whoever woke it has let go. After a timeout, the holder still has it.
    last.kind = WakerKind::kLockHolder;
    if (!stack && lock->holder && *lock->holder != Pid{record.inner_tid})
      last.thread = Labeller::inner_thread(process, raw(*lock->holder), batch);
    return {std::move(last)};
  }
  constexpr std::pair<wake_cause, WakerKind> kKinds[] = {
      {BY_THREAD, WakerKind::kThread}, {BY_TIMER, WakerKind::kTimer},
      {BY_DISK, WakerKind::kDisk},     {BY_PEER, WakerKind::kPeer},
      {BY_CLIENT, WakerKind::kClient}, {BY_OTHER_PROCESS, WakerKind::kOtherProcess}};
  const auto* known =
      std::ranges::find(kKinds, wake_up.cause, &std::pair<wake_cause, WakerKind>::first);
  if (known == std::end(kKinds) || (known->first == BY_THREAD && !stack)) return {};
  last.kind = known->second;
  if (last.kind == WakerKind::kPeer) {
    StagedSample sender = stack ? *stack : StagedSample{};
    const std::string peer =
        peer_name(wake_up.peer_address, wake_up.is_ipv6 != 0, wake_up.peer_port);
    sender.sites.insert(
        sender.sites.begin(),
        Site::named(frames_.lease().intern({.name = peer, .kind = FrameKind::kLabel})));
    last.stack = hold_with_files(std::move(sender));
  }
  return {std::move(last)};
}

std::vector<StagedWaker> Wakers::of_lasting(SampledProcess& process, Pid inner_tid, TimeRange time,
                                            Batch& batch) {
  const std::uint64_t lock = handoffs_->lock_awaited_now(process, inner_tid);
  return lock != 0 ? handoffs_->holders(process, {inner_tid, lock, time}, batch)
                   : std::vector<StagedWaker>{};
}

}  // namespace jvmbpf
