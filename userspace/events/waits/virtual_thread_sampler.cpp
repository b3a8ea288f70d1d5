#include "userspace/events/waits/virtual_thread_sampler.h"

#include <absl/container/flat_hash_map.h>
#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <thread>

#include "base/clock.h"
#include "base/units.h"
#include "userspace/events/waits/handoffs.h"
#include "userspace/profile/pool_name.h"
#include "userspace/system/procfs.h"

namespace jvmbpf {
namespace {

constexpr Nanos kTickInterval = 100 * kMillisecond;
constexpr Nanos kCpuTimePerTick = 2500 * kMicrosecond;  // For all JVMs, at 99 Hz or more.
constexpr Nanos kLongestGap = 10 * kSecond;             // That one tick may stand for.
constexpr Nanos kLongestWaitAtEnd = kSecond;
constexpr Nanos kUsualPeriod = kSecond / 99;
constexpr Nanos kFewestThreads = 16, kMostThreads = 256;
// What a lock's holder did is looked up this far around the moment at which it was seen.
constexpr Nanos kTimeOfSighting = kMillisecond;

void join_equal(std::vector<UnmountedThread>& threads) {
  std::ranges::sort(threads, {}, &UnmountedThread::id);
  std::map<std::tuple<std::string_view, bool, std::string, std::optional<JavaThreadId>>,
           UnmountedThread*>
      firsts;
  for (UnmountedThread& thread : threads) {
    const auto [first, is_new] =
        firsts.try_emplace({thread.bytes_of_frames(), thread.is_runnable, pool_name(thread.name),
                            thread.lock ? thread.lock->holder : std::nullopt},
                           &thread);
    if (!is_new) first->second->stands_for += std::exchange(thread.stands_for, 0);
  }
  std::erase_if(threads, [](const UnmountedThread& thread) { return thread.stands_for == 0; });
}

void tell_of_missing(const SampledProcess& process, std::string_view which, Batch& batch) {
  batch.notes.push_back(
      fmt::format("{} of JVM {}: {}", kLacksVirtualThreads, raw(process.description.pid), which));
}

}  // namespace

Nanos VirtualThreadSampler::wants_round_by() const {
  return jvms_.empty() ? std::numeric_limits<Nanos>::max() : next_tick_;
}

bool VirtualThreadSampler::finds_all_in(const SampledProcess& process) const {
  return jvms_.contains(process.key) && jvm_of(process)->heap()->containers.unlisted().empty();
}

// Uneven, so that no loop of the program's keeps in step.
Nanos VirtualThreadSampler::next_interval() {
  return std::uniform_int_distribution<Nanos>{kTickInterval / 2, kTickInterval * 3 / 2}(random_);
}

void VirtualThreadSampler::start() {
  if (last_tick_ != 0) return;
  last_tick_ = now();
  next_tick_ = last_tick_ + next_interval();
}

void VirtualThreadSampler::each_round(Batch& batch) {
  const Nanos time = now();
  if (time < next_tick_ || session_.options.counts_virtual_threads) return;
  tick(time, batch);
  next_tick_ = time + next_interval();
}

void VirtualThreadSampler::finish(Nanos end, Batch& batch) {
  if (std::exchange(has_finished_, true)) return;
  tick(end, batch);
  // No later tick can stand for this one, so it waits for a collection that is in its way.
  const Nanos deadline = now() + kLongestWaitAtEnd;
  std::vector<SampledProcess*> late = behind(end);
  while (!late.empty() && now() < deadline) {
    std::this_thread::sleep_for(std::chrono::milliseconds{2});
    for (SampledProcess* process : late) sample(*process, jvms_[process->key], end, batch);
    late = behind(end);
  }
  for (const SampledProcess* process : late) {
    tell_of_missing(*process,
                    "its heap could not be read for the last " +
                        format_duration(end - jvms_[process->key].sampled_until),
                    batch);
  }
}

std::vector<SampledProcess*> VirtualThreadSampler::behind(Nanos time) const {
  std::vector<SampledProcess*> processes;
  session_.processes.for_each([&](ProcessImage& image) {
    const auto jvm = jvms_.find(image.sampled->key);
    if (jvm != jvms_.end() && jvm->second.sampled_until < time && !is_ending(image.pid))
      processes.push_back(image.sampled.get());
  });
  return processes;
}

void VirtualThreadSampler::tick(Nanos until, Batch& batch) {
  std::vector<std::shared_ptr<SampledProcess>> with_any;
  auto earlier = std::exchange(jvms_, {});
  session_.processes.for_each_with_runtime([&](const std::shared_ptr<SampledProcess>& process) {
    Jvm* jvm = jvm_of(*process);
    if (jvm == nullptr || jvm->layout() == nullptr || jvm->facts().release < jdk::kVirtualThreads)
      return;
    const ProcessBudgets::Meter meter{session_.processes.budgets(), process->description.pid};
    jvms_.insert(earlier.extract(process->key));
    HeapReaders* heap = jvm->heap();
    if (heap == nullptr || !meter.is_within_budget() || !heap->containers.are_in_use()) return;
    if (jvm->layout()->continuations.reference_form == REFERENCE_UNKNOWN)
      return tell_of_missing(*process, "its layout is unknown", batch);
    jvms_.try_emplace(process->key, SampledJvm{last_tick_});
    with_any.push_back(process);
  });
  for (const auto& process : with_any) sample(*process, jvms_[process->key], until, batch);
  last_tick_ = std::max(last_tick_, until);
}

// After a failure, the next tick stands for this one's time too.
void VirtualThreadSampler::sample(SampledProcess& process, SampledJvm& state, Nanos until,
                                  Batch& batch) {
  const ProcessBudgets::Meter meter{session_.processes.budgets(), process.description.pid};
  if (until <= state.sampled_until || !meter.is_within_budget()) return;
  const EventOptions& options = session_.options;
  const Nanos budget =
      kCpuTimePerTick * kUsualPeriod / std::max(options.period(), kUsualPeriod) / std::ssize(jvms_);
  const auto quota = static_cast<std::size_t>(
      std::clamp(budget / state.cost_of_thread, kFewestThreads, kMostThreads));
  std::vector<std::uint64_t> wanted = wanted_ ? wanted_(process.key) : std::vector<std::uint64_t>{};
  wanted.resize(std::min(wanted.size(), quota / 4));
  constexpr std::size_t kMostCounted = 2'000'000;
  if (!walker_) walker_ = std::make_unique<HostWalker>();
  const Nanos cpu_time = now(CLOCK_THREAD_CPUTIME_ID);
  HeapReaders& heap = *jvm_of(process)->heap();
  auto sample = heap.unmounted.sample({options.counts_virtual_threads ? kMostCounted : quota,
                                       wanted, options.counts_virtual_threads},
                                      *walker_, process.key, options.max_depth);
  if (const auto unlisted = heap.containers.unlisted(); !unlisted.empty())
    tell_of_missing(process, unlisted, batch);
  if (!sample) {
    if (until - state.sampled_until > kLongestGap) {
      tell_of_missing(process, "its heap could not be read for seconds on end", batch);
      state.sampled_until = until;
    }
    return;
  }
  if (options.counts_virtual_threads) join_equal(sample->threads);
  deliver(process, sample->threads, {std::exchange(state.sampled_until, until), until}, batch);
  const Nanos each = (now(CLOCK_THREAD_CPUTIME_ID) - cpu_time) /
                     std::max(static_cast<Nanos>(sample->visited), kFewestThreads);
  state.cost_of_thread = std::max<Nanos>((3 * state.cost_of_thread + each) / 4, 1);
}

StagedSample VirtualThreadSampler::stack_of(Jvm& jvm, const UnmountedThread& thread,
                                            const sample_record& moment) const {
  std::vector<FrameId> frames;
  for (const raw_frame& frame : thread.frames) jvm.name(frame, moment, frames);
  const auto is = [&](FrameId id, std::string_view name) {
    return session_.frames[id].name == name;
  };
  stop_reason stop = thread.stop;
  // As when the object that was read is an old copy, and the thread has been mounted since.
  if (!frames.empty() &&
      ((thread.has_yielded && !is(frames.front(), "jdk.internal.vm.Continuation.yield0")) ||
       (stop == STOP_ROOT && !is(frames.back(), "jdk.internal.vm.Continuation.enter")))) {
    frames.clear();
    stop = STOP_JAVA_FROZEN_FRAMES;
  }
  if (frames.empty()) {
    frames.push_back(session_.frames.intern(
        stop == STOP_ROOT ? Frame{.name = "[not started]", .kind = FrameKind::kLabel}
                          : Frame{.name = "[unknown]", .flags = kFrameUnnamed}));
  }
  StagedSample stack{.cut_reason = cut_reason(stop)};
  std::ranges::transform(frames, std::back_inserter(stack.sites), Site::named);
  return stack;
}

void VirtualThreadSampler::deliver(SampledProcess& process,
                                   const std::vector<UnmountedThread>& threads, TimeRange time,
                                   Batch& batch) {
  Jvm& jvm = *jvm_of(process);
  const sample_record moment{.time = static_cast<__u64>(now()), .epoch = jvm.epoch_now()};
  absl::flat_hash_map<std::tuple<std::string_view, stop_reason, bool>, StagedSample> stacks;
  for (const UnmountedThread& thread : threads) {
    const auto [stack, is_new] =
        stacks.try_emplace({thread.bytes_of_frames(), thread.stop, thread.has_yielded});
    if (is_new) stack->second = stack_of(jvm, thread, moment);
    StagedSample sample = stack->second;
    sample.thread = Labeller::virtual_thread(process, {thread.id, thread.name}, batch);
    sample.virtual_id = thread.id;
    sample.time = time.from;
    sample.duration = time.to - time.from;
    sample.seen_after = thread.seen_at - time.from;
    sample.weight =
        static_cast<std::uint64_t>(thread.stands_for * static_cast<double>(sample.duration));
    sample.state = thread.is_runnable ? ThreadState::kRunnable : ThreadState::kSleeping;
    if (thread.lock) {
      const auto& holder = thread.lock->holder;
      sample.wakers.push_back(
          thread.is_runnable
              ? StagedWaker{WakerKind::kFreeLock}
              : StagedWaker{.kind = WakerKind::kLockHolder,
                            .thread = holder ? slot_of(process, *holder, batch) : nullptr});
      sample.wakers.back().time = {thread.seen_at - kTimeOfSighting,
                                   thread.seen_at + kTimeOfSighting};
    }
    for (const Taker& take : std::span{takers_}.first(takers_.size() - 1))
      take(process, thread, sample, batch);
    takers_.back()(process, thread, std::move(sample), batch);
  }
}

}  // namespace jvmbpf
