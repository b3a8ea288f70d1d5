#include "jvm-agent/wait_watcher.h"

#include <sys/prctl.h>

#include <algorithm>
#include <ctime>

#include "jvm-agent/java_locks.h"
#include "jvm-agent/ring.h"
#include "jvm-agent/spinning_waits.h"
#include "jvm-agent/vm.h"
#include "jvm-agent/wait_table.h"

namespace jvmbpf::agent {
namespace {

constexpr std::int64_t kQuickLook = 1'000'000;
constexpr std::int64_t kUsualLook = 10'000'000;
constexpr std::int64_t kSlowestLook = 100'000'000;
constexpr std::int64_t kQuickFor = 5'000'000'000;
constexpr std::int64_t kPausePerWork = 50;

// For each slot, what to look at, and then the status of a thread that began unhooked. An array
// spares the program's threads the lock that a global reference takes.
jobjectArray watched_objects;
std::atomic<std::int64_t> last_call_for_haste;
std::atomic<bool> watching;
HookedCalls hooked_calls;
pthread_t watcher;

// By a hash of the thread. It spares the hooks a search of the table.
std::atomic<bool> may_be_unhooked[4093];

std::atomic<bool>& unhooked_mark(std::uintptr_t java_thread) {
  return may_be_unhooked[java_thread % std::size(may_be_unhooked)];
}

// Other keys are times.
std::int64_t unhooked_key(std::uintptr_t java_thread) {
  return -static_cast<std::int64_t>(java_thread);
}

jsize object_index(std::size_t slot) { return static_cast<jsize>(2 * slot); }

bool is_blocked(jint status) { return (status & JVMTI_THREAD_STATE_BLOCKED_ON_MONITOR_ENTER) != 0; }

bool may_wait_for_lock(jint status) {
  return is_blocked(status) ||
         (status & (JVMTI_THREAD_STATE_PARKED | JVMTI_THREAD_STATE_IN_OBJECT_WAIT)) != 0;
}

void take_on(JNIEnv* env, jthread thread) {
  jobject holder = status_holder_of(env, thread);
  const jint status = holder != nullptr ? status_in(env, holder) : 0;
  channel::LockWait wait{.start = monotonic_time(),
                         .thread = java_thread_of(env, thread),
                         .kind = channel::ProbeKind::kMonitor,
                         .began_unhooked = 1};
  WaitStage stage = WaitStage::kEntering;
  jobject watched = nullptr;
  if ((status & JVMTI_THREAD_STATE_PARKED) != 0 && hooked_calls.park) {
    const ParkedOn parked = parked_on(env, thread, wait.text);
    if (parked.lock == nullptr) return;
    wait.kind = channel::ProbeKind::kPark;
    stage = parked.is_condition ? WaitStage::kAwaitsSignal : WaitStage::kParked;
    if (parked.is_condition) watched = parked.lock;
  } else if ((status & JVMTI_THREAD_STATE_IN_OBJECT_WAIT) != 0 && hooked_calls.wait) {
    stage = WaitStage::kAwaitsNotify;
  } else if (!is_blocked(status)) {
    return;
  }
  const auto slot = wait.thread != 0 ? wait_table.claim(unhooked_key(wait.thread)) : std::nullopt;
  if (!slot) return;
  if (stage >= WaitStage::kAwaitsNotify) wait.start = -wait.start;
  watch_for_slot(env, *slot, watched);
  env->SetObjectArrayElement(watched_objects, object_index(*slot) + 1, holder);
  wait_table.publish(*slot, stage, wait);
  unhooked_mark(wait.thread) = true;
}

void take_on_waiting_threads(JNIEnv* env) {
  constexpr jint kReferences = 16;
  jint count = 0;
  JvmtiMemory<jthread> threads;
  if (env->PushLocalFrame(kReferences) != JNI_OK) return;
  if (vm.jvmti->GetAllThreads(&count, threads.out()) != JVMTI_ERROR_NONE) count = 0;
  env->EnsureLocalCapacity(count + kReferences);
  env->ExceptionClear();
  for (jint i = 0; i < count && env->PushLocalFrame(kReferences) == JNI_OK; ++i) {
    take_on(env, threads.get()[i]);
    env->PopLocalFrame(nullptr);
  }
  env->PopLocalFrame(nullptr);
}

// A thread that has gone on leaves its slot to the watcher, who alone frees these.
void free_unhooked(JNIEnv* env, std::size_t slot, std::int64_t key) {
  watch_for_slot(env, slot, nullptr);
  env->SetObjectArrayElement(watched_objects, object_index(slot) + 1, nullptr);
  wait_table.release(slot, key);
}

jint status_at(JNIEnv* env, jsize index) {
  jobject holder = env->GetObjectArrayElement(watched_objects, index);
  if (holder == nullptr) return 0;
  const jint status = status_in(env, holder);
  env->DeleteLocalRef(holder);
  return status;
}

// The slot may pass to another wait meanwhile, whose object is of another class.
bool is_kept_from_lock(JNIEnv* env, std::size_t slot, std::int64_t start) {
  const WaitStage stage = wait_table.notes[slot].stage;
  const channel::LockWait& wait = wait_table.waits[slot];
  const bool wants_own_status = stage == WaitStage::kAwaitsNotify && wait.began_unhooked != 0;
  jobject object =
      env->GetObjectArrayElement(watched_objects, object_index(slot) + (wants_own_status ? 1 : 0));
  if (object == nullptr) return false;
  const bool is_kept = wait_table.start_of(slot) == start &&
                       (stage == WaitStage::kAwaitsNotify ? is_blocked(status_in(env, object))
                                                          : keeps_out(env, object, wait.thread));
  env->DeleteLocalRef(object);
  return is_kept;
}

void look_at_waits(JNIEnv* env, std::int64_t last_look) {
  for (std::size_t slot = 0; slot < wait_table.slots_used(); ++slot) {
    const std::int64_t key = wait_table.notes[slot].key;
    if (key == 0) continue;
    std::int64_t start = wait_table.start_of(slot);
    if (key < -1 && (start == 0 || !may_wait_for_lock(status_at(env, object_index(slot) + 1)))) {
      free_unhooked(env, slot, key);
    } else if (start < 0 && is_kept_from_lock(env, slot, start)) {
      const std::int64_t time = monotonic_time();
      const std::int64_t unseen = std::min(time - std::max(last_look, -start), kSlowestLook);
      wait_table.notes[slot].doubt = static_cast<std::int32_t>(unseen);
      wait_table.start_of(slot).compare_exchange_strong(start, time);
    }
  }
}

std::int64_t own_cpu_time() {
  timespec time{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

void* run_watcher(void* /*unused*/) {
  ::prctl(PR_SET_NAME, channel::kName);
  JavaVMAttachArgs arguments{JNI_VERSION_1_6, const_cast<char*>(channel::kName), nullptr};
  JNIEnv* env = nullptr;
  if (vm.java->AttachCurrentThreadAsDaemon(reinterpret_cast<void**>(&env), &arguments) != JNI_OK) {
    return nullptr;
  }
  take_on_waiting_threads(env);
  const std::atomic_ref last_look{wait_table.header.now};
  for (std::int64_t next_look = 0; watching;) {
    if (const std::int64_t time = monotonic_time(); time >= next_look) {
      const std::int64_t cpu_time = own_cpu_time();
      look_at_waits(env, last_look);
      last_look = time;
      const std::int64_t least = time - last_call_for_haste < kQuickFor ? kQuickLook : kUsualLook;
      next_look =
          time + std::clamp(kPausePerWork * (own_cpu_time() - cpu_time), least, kSlowestLook);
    }
    const std::int64_t wake = std::min(next_look, look_at_spinning_waits(env));
    const timespec pause{.tv_sec = 0,
                         .tv_nsec = std::max<std::int64_t>(wake - monotonic_time(), 1)};
    ::nanosleep(&pause, nullptr);
  }
  for (std::size_t slot = 0; slot < wait_table.slots_used(); ++slot) {
    if (const std::int64_t key = wait_table.notes[slot].key; key < -1)
      free_unhooked(env, slot, key);
  }
  drop_spinning_waits(env);
  for (std::atomic<bool>& mark : may_be_unhooked) mark = false;
  vm.java->DetachCurrentThread();
  return nullptr;
}

}  // namespace

bool prepare_wait_watcher(JNIEnv* env) {
  if (watched_objects != nullptr) return true;
  jobjectArray array = env->NewObjectArray(object_index(channel::kMaxLockWaits),
                                           env->FindClass("java/lang/Object"), nullptr);
  env->ExceptionClear();
  if (array != nullptr) watched_objects = static_cast<jobjectArray>(env->NewGlobalRef(array));
  return watched_objects != nullptr;
}

bool start_wait_watcher(HookedCalls hooked) {
  constexpr std::size_t kStackSize = 512 << 10;  // musl's default is too small for a JVM.
  hooked_calls = hooked;
  pthread_attr_t attributes;
  ::pthread_attr_init(&attributes);
  ::pthread_attr_setstacksize(&attributes, kStackSize);
  watching = true;
  if (::pthread_create(&watcher, &attributes, run_watcher, nullptr) != 0) watching = false;
  ::pthread_attr_destroy(&attributes);
  return watching;
}

void stop_wait_watcher() {
  if (watching.exchange(false)) ::pthread_join(watcher, nullptr);
}

void watch_for_slot(JNIEnv* env, std::size_t slot, jobject object) {
  env->SetObjectArrayElement(watched_objects, object_index(slot), object);
}

void look_quickly() { last_call_for_haste = monotonic_time(); }

std::int64_t end_unhooked_wait(std::uintptr_t java_thread) {
  if (java_thread == 0 || !unhooked_mark(java_thread)) return 0;
  const auto slot = wait_table.find(unhooked_key(java_thread), [](std::size_t) { return true; });
  if (!slot) return 0;
  // Unless the watcher has given the slot to another wait meanwhile.
  std::int64_t start = wait_table.start_of(*slot);
  const bool is_own = wait_table.notes[*slot].key == unhooked_key(java_thread) &&
                      wait_table.start_of(*slot).compare_exchange_strong(start, 0);
  return is_own ? std::max<std::int64_t>(start, 0) : 0;
}

}  // namespace jvmbpf::agent
