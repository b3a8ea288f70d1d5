// The `lock` event: JVMTI tells of contended monitors, and a hook on Unsafe.park of the other
// locks.
#include <algorithm>
#include <cstring>

#include "jvm-agent/careful_reader.h"
#include "jvm-agent/native_binding.h"
#include "jvm-agent/probe.h"
#include "jvm-agent/ring.h"
#include "jvm-agent/session.h"
#include "jvm-agent/vm.h"

namespace jvmbpf::agent {
namespace {

using channel::ProbeCall;
using channel::ProbeKind;

Thinner lock_thinner;
std::atomic<std::uint64_t> shortest_wait;
std::atomic<std::int64_t> locks_started;

std::uint64_t time_since(std::int64_t start) {
  return static_cast<std::uint64_t>(monotonic_time() - start);
}

// JVMTI's own way to ask stops every thread. The recorder finds the thread behind this word.
std::uintptr_t owner_of(jobject object) {
  if (vm.monitor_owner_offset == 0 || !vm.has_thread_key) return 0;
  const auto thread = reinterpret_cast<std::uintptr_t>(::pthread_getspecific(vm.thread_key));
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
// carrier. The owner lies in a table, where a clash only loses it.
struct NotedOwner {
  std::atomic<std::int64_t> wait_start;
  std::atomic<std::uintptr_t> owner;
};
NotedOwner noted_owners[4093];

NotedOwner& noted_owner(std::int64_t wait_start) {
  return noted_owners[static_cast<std::uint64_t>(wait_start) % std::size(noted_owners)];
}

void JNICALL on_monitor_contended(jvmtiEnv* jvmti, JNIEnv* /*env*/, jthread thread,
                                  jobject object) {
  const std::int64_t start = monotonic_time();
  NotedOwner& noted = noted_owner(start);
  noted.wait_start = start;
  noted.owner = owner_of(object);
  // With null for the thread, JDK 21 would hold up every virtual thread's mount, and can deadlock.
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the storage is one word.
  jvmti->SetThreadLocalStorage(thread, reinterpret_cast<void*>(start));
}

void JNICALL on_monitor_entered(jvmtiEnv* jvmti, JNIEnv* env, jthread thread, jobject object) {
  void* stored = nullptr;
  jvmti->GetThreadLocalStorage(nullptr, &stored);
  jvmti->SetThreadLocalStorage(thread, nullptr);
  const auto start = reinterpret_cast<std::int64_t>(stored);
  const std::uint64_t waited = time_since(start);
  if (start < locks_started || waited < shortest_wait) return;
  const std::uint64_t weight = lock_thinner.weigh(waited);
  if (weight == 0) return;
  ProbeCall call{ProbeKind::kMonitor, weight, waited, noted_owner(start).owner};
  if (noted_owner(start).wait_start != start) call.id = 0;
  set_class_of(call, env, object);
  fire_probe(call);
}

using ParkFunction = void(JNICALL*)(JNIEnv*, jobject unsafe, jboolean is_absolute, jlong time);
std::atomic<ParkFunction> original_park;
std::atomic<bool> timing_parks;
jfieldID park_blocker;

// A pool's idle threads park on a Condition, a queue or the pool itself.
bool is_lock_class(const char* signature) {
  constexpr char kPackage[] = "Ljava/util/concurrent/locks/";
  return std::strncmp(signature, kPackage, sizeof(kPackage) - 1) == 0 &&
         std::strstr(signature, "Condition") == nullptr;
}

// LockSupport clears the blocker only after Unsafe.park has returned.
void report_park(JNIEnv* env, std::uint64_t waited) {
  jthread thread = nullptr;
  if (env->ExceptionCheck() != JNI_FALSE ||
      vm.jvmti->GetCurrentThread(&thread) != JVMTI_ERROR_NONE || thread == nullptr) {
    return;
  }
  jobject blocker = env->GetObjectField(thread, park_blocker);
  if (blocker == nullptr) return;
  ProbeCall call{.kind = ProbeKind::kPark, .duration = waited};
  set_class_of(call, env, blocker);
  if (is_lock_class(call.text) && (call.value = lock_thinner.weigh(waited)) != 0) fire_probe(call);
}

void JNICALL on_park(JNIEnv* env, jobject unsafe, jboolean is_absolute, jlong time) {
  const std::int64_t start = monotonic_time();
  original_park.load()(env, unsafe, is_absolute, time);
  const std::uint64_t waited = time_since(start);
  if (timing_parks && start >= locks_started && waited >= shortest_wait) report_park(env, waited);
}

// Where another tool has put its hook over ours, ours stays under it and serves from there.
bool hook_park(JNIEnv* env, bool on) {
  static bool is_hooked = false;
  timing_parks = on;
  if (on == is_hooked) return true;
  jclass unsafe = env->FindClass(vm.release == 8 ? "sun/misc/Unsafe" : "jdk/internal/misc/Unsafe");
  jmethodID park = unsafe != nullptr ? env->GetMethodID(unsafe, "park", "(ZJ)V") : nullptr;
  jclass thread = park != nullptr ? env->FindClass("java/lang/Thread") : nullptr;
  jfieldID blocker =
      thread != nullptr ? env->GetFieldID(thread, "parkBlocker", "Ljava/lang/Object;") : nullptr;
  env->ExceptionClear();
  const auto bound = reinterpret_cast<ParkFunction>(blocker ? bound_function(park) : nullptr);
  if (bound == nullptr || (bound == on_park) == on) return false;
  park_blocker = blocker;
  if (on) original_park = bound;
  const JNINativeMethod method{const_cast<char*>("park"), const_cast<char*>("(ZJ)V"),
                               reinterpret_cast<void*>(on ? on_park : original_park.load())};
  if (bind_function(env, unsafe, method)) is_hooked = on;
  return is_hooked == on;
}

bool set_monitor_events(bool on) {
  // In this order, no wait ends with the start of an earlier one.
  const jvmtiEvent begin = JVMTI_EVENT_MONITOR_CONTENDED_ENTER;
  const jvmtiEvent end = JVMTI_EVENT_MONITOR_CONTENDED_ENTERED;
  return set_event(on ? begin : end, on) && set_event(on ? end : begin, on);
}

bool start_locks() {
  constexpr std::uint64_t kFinestWindow = 64;
  shortest_wait = control().shortest_lock_wait.load();
  locks_started = monotonic_time();
  lock_thinner.start(std::max(shortest_wait.load(), kFinestWindow), channel::kLocksThinned);
  jvmtiCapabilities capabilities{};
  capabilities.can_generate_monitor_events = 1;
  if (vm.jvmti->AddCapabilities(&capabilities) != JVMTI_ERROR_NONE) return false;
  if (!hook_park(current_env(), true)) control().conditions |= channel::kParksUnseen;
  return set_monitor_events(true);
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
    .catch_up = [](JNIEnv* /*env*/) { lock_thinner.tick(); },
    .stop =
        [] {
          set_monitor_events(false);
          if (JNIEnv* env = current_env()) hook_park(env, false);
        },
};

}  // namespace jvmbpf::agent
