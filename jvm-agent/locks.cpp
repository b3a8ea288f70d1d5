// The `lock` event: JVMTI tells of contended monitors, a hook on Object.wait of getting one back,
// and a hook on Unsafe.park of the other locks.
#include <algorithm>
#include <cstring>

#include "jvm-agent/careful_reader.h"
#include "jvm-agent/java_locks.h"
#include "jvm-agent/jdk_changes.h"
#include "jvm-agent/native_binding.h"
#include "jvm-agent/probe.h"
#include "jvm-agent/ring.h"
#include "jvm-agent/session.h"
#include "jvm-agent/spinning_waits.h"
#include "jvm-agent/vm.h"
#include "jvm-agent/wait_table.h"
#include "jvm-agent/wait_watcher.h"

namespace jvmbpf::agent {
namespace {

using channel::LockWait;
using channel::ProbeCall;
using channel::ProbeKind;

Thinner lock_thinner;
std::atomic<std::int64_t> shortest_wait;
std::atomic<std::int64_t> locks_started;
std::atomic<bool> timing_locks;

// By a hash of the thread, where a clash only cuts an attempt in two.
struct ThreadNote {
  std::atomic<std::int64_t> start;
  std::atomic<std::int64_t> reported_until;
  std::atomic<std::int64_t> check;  // Of those two and the attempt's node.
  std::atomic<std::int64_t> entered_monitor_at;
};
ThreadNote thread_notes[4093];

ThreadNote& note_of(std::uintptr_t thread) {
  return thread_notes[thread % std::size(thread_notes)];
}

std::int64_t check_of(const Attempt& attempt, jobject node) {
  jint hash = 0;
  vm.jvmti->GetObjectHashCode(node, &hash);
  return attempt.start ^ attempt.reported_until ^ (std::int64_t{hash} << 16);
}

// Nothing tells that a wake-up is the last, so each reports what is new, and the recorder joins the
// reports. A long attempt does so less often.
void report(Attempt& attempt, const LockWait& wait) {
  constexpr std::int64_t kLeastNewPart = 128;
  const std::int64_t time = monotonic_time();
  const std::int64_t start = std::max<std::int64_t>(attempt.start, locks_started);
  const std::int64_t fresh = time - std::max(start, attempt.reported_until);
  if (!timing_locks || time - start < shortest_wait || fresh < (time - start) / kLeastNewPart)
    return;
  attempt.reported_until = time;
  const std::uint64_t weight = lock_thinner.weigh(static_cast<std::uint64_t>(fresh));
  if (weight == 0) return;
  ProbeCall call{wait.kind, weight, static_cast<std::uint64_t>(time - start), wait.owner};
  static_assert(sizeof(wait.text) < sizeof(call.text));
  std::memcpy(call.text, wait.text, sizeof(wait.text));
  fire_probe(call);
}

// JVMTI's own way to ask stops every thread. The recorder finds the thread behind this word.
std::uintptr_t owner_of(jobject object) {
  if (vm.monitor_owner_offset == 0 || !vm.has_thread_key) return 0;
  const std::uintptr_t thread = own_java_thread();
  CarefulReader memory{thread};
  std::uintptr_t monitor = 0;
  if (vm.release == 8) {  // It notes the pending monitor only after the event.
    constexpr std::uintptr_t kInflated = 2;
    const std::uintptr_t mark = memory.word(*reinterpret_cast<std::uintptr_t*>(object));
    if ((mark & 3) == kInflated) monitor = mark - kInflated;
  } else if (vm.pending_monitor_offset != 0) {
    monitor = memory.word(thread + vm.pending_monitor_offset);
  }
  return monitor != 0 ? memory.word(monitor + vm.monitor_owner_offset) : 0;
}

// A thread's JVMTI storage holds the start of its wait, and follows a virtual thread to its next
// carrier. That is also the key of its slot.
void JNICALL on_monitor_contended(jvmtiEnv* jvmti, JNIEnv* env, jthread thread, jobject object) {
  constexpr std::size_t kSlotsForVirtualThreads = 1024;  // There may be millions.
  const bool may_move = vm.release >= jdk::kMonitorsDoNotPin && is_virtual(env, thread);
  LockWait wait{monotonic_time(), may_move ? 0 : own_java_thread(), owner_of(object),
                ProbeKind::kMonitor};
  end_unhooked_wait(wait.thread);
  if (const auto slot = wait_table.claim(
          wait.start, may_move ? kSlotsForVirtualThreads : channel::kMaxLockWaits)) {
    copy_class_signature(env, object, wait.text);
    wait_table.publish(*slot, WaitStage::kEntering, wait);
  }
  // With null for the thread, JDK 21 would hold up every virtual thread's mount, and can deadlock.
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the storage is one word.
  jvmti->SetThreadLocalStorage(thread, reinterpret_cast<void*>(wait.start));
}

// Two threads can read the same time from the clock, and then have slots with one key.
std::uint64_t release_monitor_wait(std::int64_t start, std::uintptr_t thread) {
  const auto slot = wait_table.find(start, [&](std::size_t each) {
    return wait_table.waits[each].thread == thread && wait_table.start_of(each) == start &&
           wait_table.notes[each].stage == WaitStage::kEntering;
  });
  if (!slot) return 0;
  const std::uint64_t owner = wait_table.waits[*slot].owner;
  wait_table.release(*slot, start);
  return owner;
}

void JNICALL on_monitor_entered(jvmtiEnv* jvmti, JNIEnv* env, jthread thread, jobject object) {
  void* stored = nullptr;
  jvmti->GetThreadLocalStorage(nullptr, &stored);
  jvmti->SetThreadLocalStorage(thread, nullptr);
  const std::uintptr_t own =
      vm.release >= jdk::kMonitorsDoNotPin && is_virtual(env, thread) ? 0 : own_java_thread();
  const std::int64_t unhooked_start = end_unhooked_wait(own);
  const auto start = reinterpret_cast<std::int64_t>(stored);
  const bool saw_start = start >= locks_started;
  Attempt attempt{saw_start ? start : unhooked_start, 0};
  const std::uint64_t owner = saw_start ? release_monitor_wait(start, own) : 0;
  const std::int64_t time = monotonic_time();
  note_of(own).entered_monitor_at = time;
  if (attempt.start == 0 || time - attempt.start < shortest_wait) return;
  LockWait wait{.owner = owner, .kind = ProbeKind::kMonitor};
  copy_class_signature(env, object, wait.text);
  report(attempt, wait);
}

// A call of a hooked method. The recorder leaves out a frame whose name ends in `_hook`, as the
// program's own work, so all of ours is in frames below that.
class HookedWait {
 public:
  [[gnu::noinline]] void begin_park(JNIEnv* env);
  [[gnu::noinline]] void end_park(JNIEnv* env);
  [[gnu::noinline]] void begin_object_wait(JNIEnv* env, jobject object);
  [[gnu::noinline]] void end_object_wait(JNIEnv* env);

 private:
  bool begin(JNIEnv* env);
  void occupy_slot(JNIEnv* env, WaitStage stage, jobject watched);
  void leave_slot(JNIEnv* env);

  jthread thread_ = nullptr;
  jobject lock_ = nullptr;
  std::int64_t began_ = 0;
  std::optional<std::size_t> slot_;
  Attempt attempt_{};              // Its start is 0 until the thread is kept from the lock.
  bool has_woken_before_ = false;  // In this attempt, and as the first in the queue.
  LockWait wait_;
};

bool HookedWait::begin(JNIEnv* env) {
  if (!timing_locks || env->ExceptionCheck() != JNI_FALSE) return false;
  began_ = monotonic_time();
  wait_ = {.thread = own_java_thread()};
  end_unhooked_wait(wait_.thread);
  return vm.jvmti->GetCurrentThread(&thread_) == JVMTI_ERROR_NONE && thread_ != nullptr;
}

void HookedWait::occupy_slot(JNIEnv* env, WaitStage stage, jobject watched) {
  slot_ = wait_table.claim(began_);
  if (!slot_) return;
  wait_.start = watched != nullptr ? -began_ : attempt_.start;
  if (watched != nullptr) watch_for_slot(env, *slot_, watched);
  wait_table.publish(*slot_, stage, wait_);
}

void HookedWait::leave_slot(JNIEnv* env) {
  constexpr std::int64_t kSlowReacquire = 250'000;
  end_unhooked_wait(wait_.thread);  // It may have waited since an earlier recording.
  if (!slot_) return;
  const std::int64_t seen_at = wait_table.start_of(*slot_).exchange(0);
  if (wait_.start < 0) {
    jthrowable pending = env->ExceptionOccurred();
    env->ExceptionClear();
    watch_for_slot(env, *slot_, nullptr);
    if (pending != nullptr) env->Throw(pending);
  }
  if (wait_.start < 0 && seen_at > 0) {
    // It began between two looks. One that ends at once is not made long by that.
    const std::int64_t certain = monotonic_time() - seen_at;
    attempt_.start = seen_at - std::min<std::int64_t>(wait_table.notes[*slot_].doubt / 2, certain);
    if (certain > kSlowReacquire) look_quickly();
  }
  wait_table.release(*slot_, began_);
}

void HookedWait::begin_park(JNIEnv* env) {
  if (!begin(env)) return;
  const ParkedOn parked = parked_on(env, thread_, wait_.text);
  lock_ = parked.lock;
  if (lock_ == nullptr) return;
  wait_.kind = ProbeKind::kPark;
  if (parked.is_condition) return occupy_slot(env, WaitStage::kAwaitsSignal, lock_);
  attempt_.start = began_;
  // A thread that wakes and loses the lock is still first in the queue, with the same node.
  if (const ThreadNote& note = note_of(wait_.thread); note.check != 0) {
    const Attempt last{note.start, note.reported_until};
    jobject node = first_node_if_of(env, lock_, thread_);
    has_woken_before_ = node != nullptr && note.check == check_of(last, node);
    if (has_woken_before_) attempt_ = last;
  }
  occupy_slot(env, WaitStage::kParked, nullptr);
}

void HookedWait::end_park(JNIEnv* env) {
  if (lock_ == nullptr) return;
  leave_slot(env);
  if (attempt_.start == 0 || !timing_locks || env->ExceptionCheck() != JNI_FALSE) return;
  report(attempt_, wait_);
  jobject node = first_node_if_of(env, lock_, thread_);
  ThreadNote& note = note_of(wait_.thread);
  note.start = attempt_.start;
  note.reported_until = attempt_.reported_until;
  note.check = node != nullptr ? check_of(attempt_, node) : 0;
  if (node != nullptr && spins_for_long(env, lock_)) {
    begin_spinning(env, node, attempt_, !has_woken_before_);
  }
}

void HookedWait::begin_object_wait(JNIEnv* env, jobject object) {
  if (!begin(env)) return;
  // From JDK 24 on, a virtual thread leaves its carrier as this call returns.
  if (jobject holder = is_virtual(env, thread_) ? nullptr : status_holder_of(env, thread_)) {
    wait_.kind = ProbeKind::kMonitor;
    copy_class_signature(env, object, wait_.text);
    occupy_slot(env, WaitStage::kAwaitsNotify, holder);
  }
  env->DeleteLocalRef(thread_);
}

void HookedWait::end_object_wait(JNIEnv* env) {
  if (!slot_) return;
  leave_slot(env);
  // After a timeout or an interrupt, JVMTI has told of it.
  if (attempt_.start != 0 && note_of(wait_.thread).entered_monitor_at < began_) {
    report(attempt_, wait_);
  }
}

// Where another tool has put its hook over ours, ours stays under it and serves from there.
struct NativeHook {
  // True if that is its state now.
  bool set(JNIEnv* env, const char* class_name, const JNINativeMethod& hook, bool on) {
    if (on == is_set) return true;
    jclass klass = env->FindClass(class_name);
    jmethodID id = klass != nullptr ? env->GetMethodID(klass, hook.name, hook.signature) : nullptr;
    env->ExceptionClear();
    void* bound = id != nullptr ? bound_function(id) : nullptr;
    if (bound == nullptr || (bound == hook.fnPtr) == on) return false;
    if (on) original = bound;
    if (bind_function(env, klass, {hook.name, hook.signature, on ? hook.fnPtr : original.load()})) {
      is_set = on;
    }
    return is_set == on;
  }

  std::atomic<void*> original;
  bool is_set;
};
NativeHook park_binding, wait_binding;

void JNICALL park_hook(JNIEnv* env, jobject unsafe, jboolean is_absolute, jlong time) {
  HookedWait wait;
  wait.begin_park(env);
  reinterpret_cast<decltype(&park_hook)>(park_binding.original.load())(env, unsafe, is_absolute,
                                                                       time);
  wait.end_park(env);
}

void JNICALL wait_hook(JNIEnv* env, jobject object, jlong milliseconds) {
  HookedWait wait;
  wait.begin_object_wait(env, object);
  reinterpret_cast<decltype(&wait_hook)>(wait_binding.original.load())(env, object, milliseconds);
  wait.end_object_wait(env);
}

HookedCalls set_hooks(JNIEnv* env, bool on) {
  return {
      .park =
          park_binding.set(env, vm.release == 8 ? "sun/misc/Unsafe" : "jdk/internal/misc/Unsafe",
                           native_method("park", "(ZJ)V", park_hook), on),
      .wait = wait_binding.set(
          env, "java/lang/Object",
          native_method(vm.release >= jdk::kVirtualThreads ? "wait0" : "wait", "(J)V", wait_hook),
          on)};
}

bool set_monitor_events(bool on) {
  // In this order, no wait begins whose end would be missed.
  const jvmtiEvent begin = JVMTI_EVENT_MONITOR_CONTENDED_ENTER;
  const jvmtiEvent end = JVMTI_EVENT_MONITOR_CONTENDED_ENTERED;
  return set_event(on ? end : begin, on) && set_event(on ? begin : end, on);
}

// The last recording ended before they did, so nothing has released them.
void release_earlier_monitor_waits() {
  for (std::size_t slot = 0; slot < wait_table.slots_used(); ++slot) {
    const std::int64_t start = wait_table.start_of(slot);
    if (start > 0 && wait_table.notes[slot].stage == WaitStage::kEntering) {
      wait_table.release(slot, start);
    }
  }
}

bool start_locks() {
  constexpr std::int64_t kFinestWindow = 64;
  JNIEnv* env = current_env();
  jvmtiCapabilities capabilities{};
  capabilities.can_generate_monitor_events = 1;
  if (vm.jvmti->AddCapabilities(&capabilities) != JVMTI_ERROR_NONE || !find_lock_fields(env) ||
      !prepare_wait_watcher(env)) {
    return false;
  }
  release_earlier_monitor_waits();
  shortest_wait = static_cast<std::int64_t>(control().shortest_lock_wait.load());
  wait_table.header.now = wait_table.header.started = locks_started = monotonic_time();
  lock_thinner.start(static_cast<std::uint64_t>(std::max(shortest_wait.load(), kFinestWindow)),
                     channel::kLocksThinned);
  start_spinning_waits();
  timing_locks = true;
  const HookedCalls hooked = set_hooks(env, true);
  if (!set_monitor_events(true)) return false;
  if (!start_wait_watcher(hooked) || !hooked.park || !hooked.wait) {
    control().conditions |= channel::kParksUnseen;
  }
  control().lock_waits = reinterpret_cast<std::uintptr_t>(&wait_table.header);
  return true;
}

void stop_locks() {
  control().lock_waits = 0;
  timing_locks = false;
  set_monitor_events(false);
  stop_wait_watcher();
  if (JNIEnv* env = current_env()) set_hooks(env, false);
}

}  // namespace

constinit const Feature kLocksFeature{
    .needed_for = channel::kLocks,
    .set_callbacks =
        [](jvmtiEventCallbacks& callbacks) {
          callbacks.MonitorContendedEnter = on_monitor_contended;
          callbacks.MonitorContendedEntered = on_monitor_entered;
        },
    .start = start_locks,
    .catch_up =
        [](JNIEnv* /*env*/) {
          lock_thinner.tick();
          tick_spinning_waits();
        },
    .stop = stop_locks,
};

}  // namespace jvmbpf::agent
