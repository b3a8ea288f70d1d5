#include "userspace/events/waits/handoffs.h"

#include <bpf/bpf.h>

#include <algorithm>
#include <atomic>

#include "base/clock.h"
#include "bpf/thread_name.h"
#include "userspace/events/jvms.h"

namespace jvmbpf {
namespace {

constexpr Nanos kKeepHandoffs = 35 * kSecond;  // Longer than a wait goes unwritten.
constexpr std::size_t kMostHandoffs = 100'000;

std::shared_ptr<ThreadSlot> slot_of(SampledProcess& process, const HandingThread& thread,
                                    Batch& batch) {
  const auto known = process.threads.find(thread.tid);
  if (thread.virtual_id == 0 && known != process.threads.end() && known->second.slot)
    return known->second.slot;
  return slot_of(process, JavaThreadId{thread.inner_tid, thread.virtual_id}, batch);
}

}  // namespace

std::shared_ptr<ThreadSlot> slot_of(SampledProcess& process, const JavaThreadId& thread,
                                    Batch& batch) {
  return thread.virtual_id != 0
             ? Labeller::virtual_thread(process, {thread.virtual_id, thread.virtual_name}, batch)
             : Labeller::inner_thread(process, raw(thread.inner_tid), batch);
}

Result<std::shared_ptr<Handoffs>> Handoffs::of(Session& session) {
  if (auto made = session.find_shared<Handoffs>()) return made;
  const auto lock = session.id_of("lock");
  TRY_VALUE(programs, open_programs<handoffs_bpf>(session.source));
  programs->rodata_handoffs->stack_event = lock ? raw(*lock) + 1 : 0;
  if (!lock) bpf_map__set_max_entries(programs->maps.scratches, 1);
  TRY(programs.load());
  TRY_VALUE(control, programs.mapped<handoff_control>(programs->maps.handoff_controls));
  control.front() = {.wants_locks = lock || session.id_of("wall") || session.id_of("offcpu"),
                     .wants_futures = session.id_of("http").has_value(),
                     .walk_every = static_cast<__u64>(std::min(session.options.period(), kSecond))};
  auto made = std::make_shared<Handoffs>(session, std::move(programs), control.front());
  const auto on_record = [](void* context, void* bytes, std::size_t /*size*/) {
    auto& self = *static_cast<Handoffs*>(context);
    self.add(*static_cast<const handoff*>(bytes));
    return --self.records_left_ > 0 ? 0 : -1;
  };
  made->ring_.reset(ring_buffer__new(bpf_map__fd(made->programs_->maps.handoff_ring), on_record,
                                     made.get(), nullptr));
  if (!made->ring_) return Error::from_errno("cannot map the ring of handoffs");
  TRY_VALUE(link, attach_program(made->programs_->progs.on_handoff));
  made->link_ = std::move(link);
  return session.share(std::move(made));
}

void Handoffs::read() {
  records_left_ = HANDOFF_RING_BYTES / sizeof(handoff);
  ring_buffer__consume(ring_.get());
}

void Handoffs::each_round() {
  read();
  const Nanos time = now();
  if (time < next_forgetting_ && kept_ < 2 * kMostHandoffs) return;
  next_forgetting_ = time + kSecond;
  Nanos age = kKeepHandoffs;
  do {
    forget_before(time - std::exchange(age, age / 2));
  } while (kept_ > kMostHandoffs && age > 0);
}

void Handoffs::forget_before(Nanos time) {
  if (time <= forgotten_before_) return;
  forgotten_before_ = time;
  kept_ = 0;
  const auto trim = [&](auto& by_key, const auto& time_of) {
    absl::erase_if(by_key, [&](auto& entry) {
      auto& items = entry.second;
      items.erase(items.begin(), std::ranges::lower_bound(items, time, {}, time_of));
      kept_ += items.size();
      return items.empty();
    });
  };
  trim(wakings_, [](const auto& waking) { return waking.first; });
  trim(completions_, [](const Completion& each) { return each.time.to; });
  absl::erase_if(locks_, [&](auto& entry) {
    const std::size_t left = entry.second.forget_before(time);
    kept_ += left == 0 ? 0 : left + 16;  // An empty deque is as large as that many.
    return left == 0;
  });
  for (auto* times : {&last_completions_, &last_woken_})
    absl::erase_if(*times, [&](const auto& entry) { return entry.second < time; });
}

blocker_role Handoffs::role_of(std::uint64_t process_key, const awaited& object) {
  constexpr std::size_t kMostClasses = 4096;
  if (object.class_word == 0) return object.address != 0 ? BLOCKER_LOCK : BLOCKER_OTHER;
  if (const auto known = roles_.find({process_key, object.class_word}); known != roles_.end())
    return known->second;
  blocker_role role = BLOCKER_OTHER;
  session_.processes.for_each_with_runtime([&](const std::shared_ptr<SampledProcess>& process) {
    const HeapReaders* heap = process->key == process_key && jvm_of(*process) != nullptr
                                  ? jvm_of(*process)->heap()
                                  : nullptr;
    if (const auto type =
            heap != nullptr ? heap->objects.class_of_word(object.class_word) : nullptr)
      role = role_of_blocker(type->name);
  });
  if (roles_.size() == kMostClasses) roles_.clear();
  const blocker_class key{process_key, object.class_word};
  bpf_map_update_elem(bpf_map__fd(programs_->maps.blocker_roles), &key, &role, BPF_ANY);
  return roles_[{process_key, object.class_word}] = role;
}

void Handoffs::add(const handoff& record) {
  const auto time = static_cast<Nanos>(record.time);
  const HandingThread thread{Pid{record.tid}, Pid{record.inner_tid}, record.virtual_id};
  const blocker_role role = role_of(record.process_key, record.awaited);
  ++kept_;
  if (role == BLOCKER_LOCK) {
    const auto [lock, is_new] = locks_.try_emplace({record.process_key, record.awaited.address});
    lock->second.add(time, thread);
    // The collector moves all but monitors. One of these two was woken at the old address.
    if (record.awaited.class_word != 0) {
      const Nanos earlier = std::exchange(last_woken_[{record.process_key, record.sleeper}], time);
      if (is_new)
        lock->second.doubt_until(std::max(earlier, last_woken_[{record.process_key, record.tid}]));
    }
    if (programs_->rodata_handoffs->stack_event != 0) {
      wakings_[{record.process_key, record.sleeper_inner_tid}].emplace_back(time,
                                                                            record.awaited.address);
    }
  } else if (role == BLOCKER_FUTURE && control_.wants_futures != 0) {
    const bool is_virtual = record.virtual_id != 0;
    Nanos& last = last_completions_[{
        record.process_key, raw(is_virtual ? stand_in_tid(record.virtual_id) : thread.tid)}];
    const Nanos since =
        std::max({std::exchange(last, time), is_virtual ? 0 : static_cast<Nanos>(record.busy_since),
                  forgotten_before_});
    completions_[{record.process_key, record.sleeper}].push_back({{since, time}, thread});
  }
}

void Handoffs::add_stack(const SampledProcess& process, const sample_record& record,
                         StagedSample stack) {
  read();
  const auto lock = locks_.find({process.key, record.detail[0]});
  if (lock != locks_.end())
    lock->second.add_stack(static_cast<Nanos>(record.time), std::move(stack),
                           static_cast<Nanos>(control_.walk_every));
}

bool Handoffs::is_lock(const SampledProcess& process, const awaited& object) {
  return role_of(process.key, object) == BLOCKER_LOCK;
}

std::uint64_t Handoffs::lock_that_woke(const SampledProcess& process, Pid inner_tid,
                                       TimeRange time) {
  read();
  const auto found = wakings_.find({process.key, raw(inner_tid)});
  if (found == wakings_.end()) return 0;
  const auto later = std::ranges::upper_bound(found->second, time.to, {},
                                              [](const auto& waking) { return waking.first; });
  return later != found->second.begin() && later[-1].first >= time.from ? later[-1].second : 0;
}

std::uint64_t Handoffs::lock_awaited_now(const SampledProcess& process, Pid inner_tid) {
  Jvm* jvm = jvm_of(process);
  const HeapReaders* heap = jvm != nullptr ? jvm->heap() : nullptr;
  if (heap == nullptr) return 0;
  awaited object{};
  read_awaited(&jvm->memory(), &heap->objects.threads(), jvm->java_thread(inner_tid), &object);
  return is_lock(process, object) ? object.address : 0;
}

std::vector<StagedWaker> Handoffs::holders(SampledProcess& process, const LockWaitFacts& wait,
                                           Batch& batch) {
  static const LockHistory kNeverReleased;
  read();
  const auto found = locks_.find({process.key, wait.lock});
  const Nanos whole_since =
      std::max(forgotten_before_, static_cast<Nanos>(std::atomic_ref{control_.last_loss}.load()));
  std::vector<StagedWaker> wakers;
  for (auto& hold :
       (found != locks_.end() ? found->second : kNeverReleased).holds_in(wait, whole_since)) {
    using Hold = LockHistory::Hold;
    StagedWaker& waker = wakers.emplace_back(
        StagedWaker{hold.kind == Hold::kFree ? WakerKind::kFreeLock : WakerKind::kLockHolder,
                    hold.time, hold.share, nullptr, std::move(hold.stack)});
    if (hold.kind == Hold::kKnown) waker.thread = slot_of(process, hold.holder, batch);
    if (hold.kind != Hold::kNotReleasedYet ||
        lock_awaited_now(process, wait.inner_tid) != wait.lock)
      continue;
    Jvm& jvm = *jvm_of(process);
    const auto lock = jvm.heap()->locks.awaited_by(jvm.java_thread(wait.inner_tid));
    if (lock && lock->holder && lock->holder->inner_tid != wait.inner_tid)
      waker.thread = slot_of(process, *lock->holder, batch);
  }
  return wakers;
}

std::vector<Handoffs::Task> Handoffs::take_tasks_for(SampledProcess& process, Pid tid,
                                                     TimeRange time, Batch& batch) {
  constexpr std::size_t kMostTasks = 256;
  read();
  std::vector<Task> tasks;
  const auto found = completions_.find({process.key, raw(tid)});
  if (found == completions_.end()) return tasks;
  const auto last_loss = static_cast<Nanos>(std::atomic_ref{control_.last_loss}.load());
  for (auto& all = found->second; !all.empty() && all.front().time.to <= time.to; all.pop_front()) {
    const TimeRange part{std::max({all.front().time.from, time.from, last_loss}),
                         all.front().time.to};
    if (part.from >= part.to || tasks.size() == kMostTasks) continue;
    if (auto thread = slot_of(process, all.front().thread, batch))
      tasks.push_back({part, std::move(thread)});
  }
  return tasks;
}

}  // namespace jvmbpf
