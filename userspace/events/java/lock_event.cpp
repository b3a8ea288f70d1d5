// `lock`: a sample and a span for each attempt at a monitor or a java.util.concurrent lock.
//
// The agent's probe reports an attempt each time that the thread wakes, with its stack. One that
// lasts is also found in the agent's table, and then walked and timed from here. Unmounted
// virtual threads are sampled from the heap.

#include <absl/container/node_hash_map.h>

#include "base/clock.h"
#include "base/usage_error.h"
#include "userspace/events/java/agent_event.h"
#include "userspace/events/java/open_lock_waits.h"
#include "userspace/events/jvms.h"
#include "userspace/events/waits/handoffs.h"
#include "userspace/events/waits/sleeping_threads.h"
#include "userspace/events/waits/virtual_thread_sampler.h"

namespace jvmbpf {
namespace {

constexpr Nanos kLockTableInterval = 50 * kMillisecond;
constexpr Nanos kLastingLockWait = 200 * kMillisecond;
constexpr Nanos kLongestLockSample = 10 * kSecond;  // So that `top` and a killed recorder have it.
constexpr Nanos kLockWalkingPerRound = 10 * kMillisecond;
constexpr Nanos kPausePerLockWork = 20;
constexpr std::size_t kMaxSpinners = 4096;
constexpr __u64 kWalkedFromHere = 1;  // As detail[1].

class LockEvent final : public AgentEvent {
 public:
  LockEvent(Session& session, EventId id, SleepingThreads sleeping,
            std::shared_ptr<Handoffs> handoffs, Nanos min)
      : AgentEvent(session,
                   {"lock", "ns", 0, Quantity::kLockWaitTime, Timing::kInterval, LeafKind::kClass},
                   channel::kLocks),
        sleeping_(std::move(sleeping)),
        handoffs_(std::move(handoffs)),
        virtual_threads_(session.shared_or_new<VirtualThreadSampler>(session)),
        id_(id),
        min_(min) {
    virtual_threads_->add_taker(std::bind_front(&LockEvent::take_unmounted, this));
  }

  Result<void> start(Batch& batch) override {
    started_ = now();
    virtual_threads_->start();
    return AgentEvent::start(batch);
  }

  void each_round(Batch& batch) override {
    AgentEvent::each_round(batch);
    handoffs_->each_round();
    if (!stopped_) virtual_threads_->each_round(batch);
    if (now() >= next_reading_) follow_open_waits(stopped_, batch);
  }

  [[nodiscard]] Nanos wants_round_by() const override { return virtual_threads_->wants_round_by(); }

  void take(ProcessImage& image, const RawSample& input, StagedSample sample,
            Batch& batch) override {
    const sample_record& record = *input.header;
    thread_ = {image.sampled->key, Pid{record.inner_tid}};
    if (record.detail[1] == kWalkedFromHere) return take_walk(image, std::move(sample), batch);
    if (record.detail[1] == STACK_OF_RELEASE) {
      drop_frames_below_java(sample);
      return handoffs_->add_stack(*image.sampled, record, std::move(sample));
    }
    AgentEvent::take(image, input, std::move(sample), batch);
  }

  void end_file(Batch& batch) override {
    follow_open_waits(true, batch);
    write_all(batch);
    spinners_.clear();  // Their frames go with the file.
  }

  // The probe is silent from now on, so the next round reads the tables one last time.
  void stop() override {
    AgentEvent::stop();
    stopped_ = true;
    next_reading_ = 0;
  }

  void finish(Nanos end, Batch& batch) override {
    write_all(batch);
    virtual_threads_->finish(end, batch);
    AgentEvent::finish(end, batch);
  }

  [[nodiscard]] std::uint64_t map_bytes() const override {
    return AgentEvent::map_bytes() + sleeping_.map_bytes() +
           handoffs_->map_bytes(handoffs_.use_count());
  }

 private:
  using ThreadKey = std::pair<std::uint64_t, Pid>;  // SampledProcess::key, and the inner tid.

  struct Attempt {
    Nanos start = 0;
    Nanos until = 0;
    std::uint64_t reported = 0;  // By the probe, which samples in a flood.
    bool is_timed_here = false;
    bool lacks_class = false;
    bool is_sampled = false;           // From the heap, so it gets only a span.
    std::optional<OpenLockWait> open;  // As of the latest reading.
    std::optional<StagedSample> stack;
    Span span;
    HeldFiles files;
    std::weak_ptr<SampledProcess> process;
    Pid inner_tid{};
    std::shared_ptr<ThreadSlot> first_holder;  // Of a monitor.
  };
  struct LockingThread {
    Attempt attempt;
    Nanos written_until = 0;
  };

  // An attempt that overlaps the thread's latest one is that one.
  LockingThread& continue_attempt(const ThreadKey& key, Nanos start, Nanos until, Batch& batch) {
    LockingThread& thread = threads_[key];
    if (start >= thread.attempt.until) {
      thread.attempt.open.reset();
      write(thread, batch);
      thread.attempt = {.start = start};
    }
    thread.attempt.until = std::max(thread.attempt.until, until);
    return thread;
  }

  void take_call(ProcessImage& image, const channel::ProbeCall& call, StagedSample sample,
                 Batch& batch) override {
    if (call.kind == channel::ProbeKind::kSpinBegin) {
      return begin_spin(call, image, std::move(sample), batch);
    }
    const Nanos end = sample.time;
    const Nanos start =
        end - static_cast<Nanos>(std::min(call.duration, static_cast<std::uint64_t>(end)));
    if (call.kind == channel::ProbeKind::kSpinEnd) return end_spin(call, start, end, batch);
    const bool is_monitor = call.kind == channel::ProbeKind::kMonitor;
    const bool is_sampled =
        is_monitor && sample.virtual_id != 0 && was_unmounted(*image.sampled, {start, end});
    const auto known = threads_.find(thread_);
    const Attempt* latest = known != threads_.end() ? &known->second.attempt : nullptr;
    // A monitor is reported once. The table may already have shown the thread's next attempt.
    const bool overlaps = latest != nullptr && start < latest->until && end > latest->start;
    const bool is_alone = !overlaps && (is_monitor || (latest != nullptr && end <= latest->start));
    LockingThread alone{{.start = start, .until = end},
                        latest != nullptr ? known->second.written_until : 0};
    LockingThread& thread = is_alone ? alone : continue_attempt(thread_, start, end, batch);
    Attempt& attempt = thread.attempt;
    attempt.reported += sample.weight;
    attempt.is_sampled = is_sampled && is_alone;
    attempt.open.reset();
    if (!attempt.stack || is_monitor) {
      describe_attempt(attempt, image, std::move(sample),
                       {class_name_of_signature(call.text), is_monitor,
                        owner_of(image, is_monitor ? call.id : 0)},
                       batch);
    }
    if (is_monitor || is_alone) write(thread, batch);
  }

  // A pinned one's carrier was woken for the monitor.
  [[nodiscard]] bool was_unmounted(const SampledProcess& process, TimeRange time) const {
    return virtual_threads_->finds_all_in(process) &&
           jvm_of(process)->facts().release >= jdk::kMonitorsDoNotPin &&
           handoffs_->lock_that_woke(process, thread_.second, time) == 0;
  }

  void take_unmounted(SampledProcess& process, const UnmountedThread& thread, StagedSample sample,
                      Batch& batch) {
    if (!thread.lock || (thread.lock->is_monitor && !virtual_threads_->finds_all_in(process)))
      return;
    sample.event = id_;
    sample.state = ThreadState::kSleeping;
    add_leaf(sample, class_name_of_class(thread.lock->class_name));
    batch.samples.push_back(std::move(sample));
  }

  // Most never get an end, since the thread has the lock at once.
  void begin_spin(const channel::ProbeCall& call, ProcessImage& image, StagedSample sample,
                  Batch& batch) {
    if (spinners_.size() == kMaxSpinners) spinners_.erase(spinners_.begin());
    Attempt& attempt = spinners_[{call.id, image.sampled->key}].attempt;
    attempt.files.add(sample);
    describe_attempt(attempt, image, std::move(sample), {"java.util.concurrent.locks.StampedLock"},
                     batch);
  }

  // The call comes from the agent's own thread, and is of the time that no other has reported.
  void end_spin(const channel::ProbeCall& call, Nanos start, Nanos end, Batch& batch) {
    auto spinner = spinners_.extract({call.id, thread_.first});
    if (!spinner) {
      ++batch.lost["lock wait without its stack"];
      return;
    }
    Attempt& attempt = spinner.mapped().attempt;
    attempt.start = start;
    attempt.until = end;
    attempt.reported = call.value;
    write(spinner.mapped(), batch);
  }

  void take_walk(ProcessImage& image, StagedSample sample, Batch& batch) {
    const auto thread = threads_.find(thread_);
    Jvm* jvm = jvm_of(image);
    if (thread == threads_.end() || jvm == nullptr || jvm->vm() == nullptr) return;
    Attempt& attempt = thread->second.attempt;
    if (!attempt.open) return;
    const channel::LockWait& slot = attempt.open->slot;
    AwaitedLock lock{class_name_of_signature(slot.text), slot.kind == channel::ProbeKind::kMonitor,
                     owner_of(image, slot.owner)};
    if (!OpenLockWaits::goes_on(*jvm, *attempt.open)) return;  // So the walk may be wrong.
    drop_frames_below_java(sample);
    describe_attempt(attempt, image, std::move(sample), lock, batch);
    time_here(attempt);
    attempt.lacks_class = slot.text[0] == '\0';
    look_for_class(attempt, image, batch);
  }

  // Only the heap tells of a wait that is older than the agent, and not while it is being
  // collected.
  void look_for_class(Attempt& attempt, ProcessImage& image, Batch& batch) {
    Jvm& jvm = *jvm_of(image);
    if (!attempt.lacks_class || !attempt.stack || !attempt.open || jvm.heap() == nullptr) return;
    auto lock = jvm.heap()->locks.awaited_by(attempt.open->slot.thread, true);
    if (!lock || lock->class_name.empty() || !OpenLockWaits::goes_on(jvm, *attempt.open)) return;
    lock->class_name = class_name_of_class(lock->class_name);
    attempt.lacks_class = false;
    StagedSample sample = std::move(*attempt.stack);
    sample.sites.erase(sample.sites.begin());  // The class.
    thread_ = {image.sampled->key, attempt.inner_tid};
    describe_attempt(attempt, image, std::move(sample), *lock, batch);
  }

  static void time_here(Attempt& attempt) {
    if (!std::exchange(attempt.is_timed_here, true)) attempt.files.add(*attempt.stack);
  }

  // The lock's class is spelled as in Java.
  void describe_attempt(Attempt& attempt, ProcessImage& image, StagedSample sample,
                        const AwaitedLock& lock, Batch& batch) {
    attempt.process = image.sampled;
    attempt.inner_tid = thread_.second;
    Span& span = attempt.span;
    span.kind = "lock";
    span.name = lock.class_name;
    span.details["type"] = lock.is_monitor ? "monitor" : "park";
    const auto site = std::ranges::find_if(
        sample.sites, [&](const Site& each) { return !is_lock_code(name_of(each)); });
    if (site != sample.sites.end()) span.details["site"] = name_of(*site);
    if (lock.holder) {
      attempt.first_holder = slot_of(*image.sampled, *lock.holder, batch);
      const std::string name =
          lock.holder->virtual_id != 0
              ? lock.holder->virtual_name
              : jvm_of(image)->thread_name(lock.holder->inner_tid, "").value_or("");
      if (!name.empty()) span.details["holder"] = name;
    }
    sample.state = ThreadState::kSleeping;
    add_leaf(sample, span.name);
    attempt.stack = std::move(sample);
  }

  // What has not been written of its attempt.
  void write(LockingThread& thread, Batch& batch) const {
    Attempt& attempt = thread.attempt;
    const Nanos from = std::max(attempt.start, thread.written_until);
    if (!attempt.stack || attempt.until <= from) return;
    const auto length = static_cast<std::uint64_t>(attempt.until - from);
    std::uint64_t weight = std::exchange(attempt.reported, 0);
    if (attempt.is_timed_here || (from > attempt.start && weight > length)) weight = length;
    if (weight == 0) return;
    thread.written_until = attempt.until;
    StagedSample sample = *attempt.stack;
    sample.time = from;
    sample.duration = attempt.until - from;
    sample.weight = weight;
    Span span = attempt.span;
    span.start = from;
    span.duration = attempt.until - from;
    if (attempt.open) span.details["result"] = "unfinished";
    batch.spans.push_back({std::move(span), sample.thread->process, sample.thread});
    if (attempt.is_sampled) return;
    sample.wakers = holders_of(attempt, from, batch);
    batch.samples.push_back(std::move(sample));
  }

  std::vector<StagedWaker> holders_of(const Attempt& attempt, Nanos from, Batch& batch) const {
    const auto process = attempt.process.lock();
    if (!process) return {};
    LockWaitFacts wait{attempt.inner_tid, 0, {from, attempt.until}, !attempt.open};
    if (attempt.open) wait.lock = handoffs_->lock_awaited_now(*process, wait.inner_tid);
    // A virtual thread's carrier may have been woken for another's wait.
    if (wait.lock == 0 && attempt.stack->virtual_id == 0)
      wait.lock = handoffs_->lock_that_woke(*process, wait.inner_tid, wait.time);
    if (wait.lock != 0) return handoffs_->holders(*process, wait, batch);
    return {{WakerKind::kLockHolder, wait.time, 1,
             attempt.stack->virtual_id == 0 ? attempt.first_holder : nullptr}};
  }

  void write_all(Batch& batch) {
    for (auto& [key, thread] : threads_) write(thread, batch);
  }

  // `walks_all` is for the end of a file, which can't wait for an attempt to be reported.
  void follow_open_waits(bool walks_all, Batch& batch) {
    const Nanos time = now();
    const Nanos cpu_time = now(CLOCK_THREAD_CPUTIME_ID);
    for (auto& [key, thread] : threads_) thread.attempt.open.reset();
    std::vector<asked_thread> unwalked;
    auto earlier_tables = std::exchange(tables_, {});
    session_.processes.for_each([&](ProcessImage& image) {
      const SampledProcess& process = *image.sampled;
      if (!jvm_of(process)) return;
      OpenLockWaits& table = tables_[process.key] = std::move(earlier_tables[process.key]);
      for (const OpenLockWait& wait : table.read(*jvm_of(process), time - min_)) {
        const Nanos start = std::max(wait.start, started_);
        Attempt& attempt =
            continue_attempt({process.key, wait.inner_tid}, start, time, batch).attempt;
        attempt.open = wait;
        if (!walks_all && time - start < kLastingLockWait && wait.slot.began_unhooked == 0)
          continue;
        look_for_class(attempt, image, batch);
        if (attempt.stack) time_here(attempt);
        if (!attempt.stack) unwalked.push_back({raw(image.pid), raw(wait.inner_tid)});
      }
    });
    walk(unwalked, walks_all, batch);
    absl::erase_if(threads_, [&](auto& entry) {
      LockingThread& thread = entry.second;
      const Attempt& attempt = thread.attempt;
      // Between two parks a thread is in no table.
      if (attempt.open ? time - std::max(attempt.start, thread.written_until) >= kLongestLockSample
                       : time - attempt.until >= kLockTableInterval) {
        write(thread, batch);
      }
      return time - attempt.until > kSecond;
    });
    const Nanos pause = kPausePerLockWork * (now(CLOCK_THREAD_CPUTIME_ID) - cpu_time);
    next_reading_ = stopped_ ? std::numeric_limits<Nanos>::max()
                             : time + std::clamp(pause, kLockTableInterval, kSecond);
  }

  void walk(std::span<const asked_thread> threads, bool walks_all, Batch& batch) {
    if (threads.empty()) return;
    auto stacks = sleeping_.list(threads);
    if (!stacks) {
      if (std::exchange(has_warned_, true)) return;
      batch.notes.push_back("lock waits that never ended are missing: " + stacks.error().text());
      return;
    }
    const Nanos deadline = now() + kLockWalkingPerRound;
    for (listed_stack& stack : *stacks) {
      if (!walks_all && now() > deadline) break;
      stack.header.detail[1] = kWalkedFromHere;
      walk_listed_stack(stack, session_.resolver, batch);  // It comes back through take().
    }
  }

  static bool is_lock_code(std::string_view method) {
    return method.starts_with("java.util.concurrent.locks.") || method.ends_with(".Unsafe.park") ||
           method.starts_with("java.lang.Object.wait");
  }

  static std::optional<JavaThreadId> owner_of(ProcessImage& image, std::uint64_t owner) {
    HeapReaders* heap = jvm_of(image)->heap();
    return heap != nullptr && owner != 0 ? heap->locks.monitor_owner(owner) : std::nullopt;
  }

  SleepingThreads sleeping_;
  std::shared_ptr<Handoffs> handoffs_;
  std::shared_ptr<VirtualThreadSampler> virtual_threads_;
  EventId id_;
  Nanos min_;
  Nanos started_ = 0;
  Nanos next_reading_ = 0;
  bool stopped_ = false;
  bool has_warned_ = false;
  ThreadKey thread_;  // Of the record that is being taken.
  absl::node_hash_map<ThreadKey, LockingThread> threads_;
  // By the agent's id, which puts the oldest first, and SampledProcess::key.
  std::map<std::pair<std::uint64_t, std::uint64_t>, LockingThread> spinners_;
  std::map<std::uint64_t, OpenLockWaits> tables_;  // By SampledProcess::key.
};

}  // namespace

Result<std::unique_ptr<EventSource>> make_lock_event(const EventRequest& request, EventId id,
                                                     Session& session) {
  if (request.every) {
    return usage_error("-e lock takes no every=").with_hint("min=TIME leaves out short waits");
  }
  TRY_VALUE(sleeping, SleepingThreads::load(session.source, id));
  TRY_VALUE(handoffs, Handoffs::of(session));
  auto event = std::make_unique<LockEvent>(session, id, std::move(sleeping), std::move(handoffs),
                                           request.min.value_or(kMillisecond));
  TRY(event->open(id, {channel::ProbeKind::kMonitor, channel::ProbeKind::kPark,
                       channel::ProbeKind::kSpinBegin, channel::ProbeKind::kSpinEnd}));
  return {std::move(event)};
}

void ask_for_locks(const EventRequest& request, const JvmFacts& /*jvm*/, AgentRequest& agent) {
  agent.wanted |= channel::kLocks;
  agent.shortest_lock_wait = static_cast<std::uint64_t>(request.min.value_or(kMillisecond));
}

}  // namespace jvmbpf
