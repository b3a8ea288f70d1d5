// Gives each thread a timer on its own CPU clock, for a recorder that has no BPF. Such a timer
// never expires while its thread sleeps, and the kernel signals on the way back to user code.
#include <dirent.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>

#include "jvm-agent/ring.h"
#include "jvm-agent/session.h"
#include "jvm-agent/ticks.h"
#include "jvm-agent/vm.h"

namespace jvmbpf::agent {
namespace {

constexpr std::size_t kMaxTimers = 16384;

// Sorted by thread. System calls are made directly: libc has had them outside librt only of late.
class ThreadTimers {
 public:
  void open() {
    // Each timer takes one of the signals that the user's processes may have pending.
    rlimit pending{};
    ::getrlimit(RLIMIT_SIGPENDING, &pending);
    const Lock lock;
    capacity_ = std::min<std::size_t>(kMaxTimers, pending.rlim_cur / 2);
  }

  void close() {
    const Lock lock;
    capacity_ = 0;
    ++listing_;
    remove_unlisted();
  }

  void add(int tid) {
    const Lock lock;
    Entry* const place = place_of(tid);
    if (place == end() || place->tid != tid) {
      const int timer = count_ < capacity_ ? create_timer(tid) : -1;
      if (timer < 0) return;
      std::copy_backward(place, end(), end() + 1);
      ++count_;
      *place = {tid, timer};
    }
    place->listing = listing_;
  }

  void remove(int tid) {
    const Lock lock;
    Entry* const place = place_of(tid);
    if (place == end() || place->tid != tid) return;
    ::syscall(SYS_timer_delete, place->timer);
    std::copy(place + 1, end(), place);
    --count_;
  }

  // JVMTI tells only of Java threads, and only of new ones.
  void follow_all_threads() {
    DIR* tasks = ::opendir("/proc/self/task");
    if (tasks == nullptr) return;
    if (const Lock lock; true) ++listing_;
    while (const dirent* task = ::readdir(tasks)) {
      int tid = 0;
      for (const char* at = task->d_name; *at >= '0'; ++at) tid = tid * 10 + (*at - '0');
      if (tid != 0) add(tid);
    }
    ::closedir(tasks);
    const Lock lock;
    remove_unlisted();
  }

 private:
  struct Entry {
    int tid;
    int timer;
    unsigned listing;  // The latest that had this thread.
  };
  struct Lock {
    Lock() { ::pthread_mutex_lock(&mutex); }
    Lock(const Lock&) = delete;
    ~Lock() { ::pthread_mutex_unlock(&mutex); }
    static inline pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  };

  Entry* end() { return entries_ + count_; }
  Entry* place_of(int tid) {
    return std::ranges::lower_bound(entries_, end(), tid, {}, &Entry::tid);
  }

  void remove_unlisted() {
    Entry* kept = entries_;
    for (const Entry* entry = entries_; entry != end(); ++entry) {
      if (entry->listing == listing_) {
        *kept++ = *entry;
      } else {
        ::syscall(SYS_timer_delete, entry->timer);
      }
    }
    count_ = static_cast<std::size_t>(kept - entries_);
  }

  static int create_timer(int tid) {
    constexpr unsigned kThreadSchedulerClock = 6;  // As in the kernel's make_thread_cpuclock().
    const auto clock =
        static_cast<clockid_t>(~static_cast<unsigned>(tid) << 3 | kThreadSchedulerClock);
    sigevent event{};
    event.sigev_value.sival_ptr = &timer_mark;
    event.sigev_signo = SIGURG;
    event.sigev_notify = SIGEV_THREAD_ID;
    event._sigev_un._tid = tid;
    int timer = -1;
    if (::syscall(SYS_timer_create, clock, &event, &timer) != 0) return -1;
    await_first_tick(timer);
    return timer;
  }

  Entry entries_[kMaxTimers]{};
  std::size_t count_ = 0;
  std::size_t capacity_ = 0;
  unsigned listing_ = 0;
};

constinit ThreadTimers thread_timers;
jvmtiEnv* thread_events = nullptr;  // Its own, so that other features can have these events too.
std::int64_t next_listing = 0;

int own_tid() { return static_cast<int>(::syscall(SYS_gettid)); }

void set_thread_events(jvmtiEventMode mode) {
  if (thread_events == nullptr) return;
  thread_events->SetEventNotificationMode(mode, JVMTI_EVENT_THREAD_START, nullptr);
  thread_events->SetEventNotificationMode(mode, JVMTI_EVENT_THREAD_END, nullptr);
}

bool prepare_timers() {
  control().lost_ticks = 0;
  next_listing = 0;
  if (thread_events == nullptr &&
      vm.java->GetEnv(reinterpret_cast<void**>(&thread_events), JVMTI_VERSION_1_0) != JNI_OK) {
    return false;
  }
  jvmtiEventCallbacks callbacks{};
  callbacks.ThreadStart = [](jvmtiEnv*, JNIEnv*, jthread) { thread_timers.add(own_tid()); };
  callbacks.ThreadEnd = [](jvmtiEnv*, JNIEnv*, jthread) { thread_timers.remove(own_tid()); };
  thread_events->SetEventCallbacks(&callbacks, sizeof(callbacks));
  set_thread_events(JVMTI_ENABLE);
  return true;
}

// The timers start here, when the methods that were loaded before have their ids.
void keep_timers(JNIEnv* /*env*/) {
  if ((control().granted & channel::kAnswers) == 0 ||
      (control().conditions & channel::kSignalTaken) != 0) {
    return thread_timers.close();
  }
  const std::int64_t start = monotonic_time();
  if (start < next_listing) return;
  if (next_listing == 0) thread_timers.open();
  thread_timers.follow_all_threads();
  // With thousands of threads, less often than every tick.
  next_listing = start + std::min<std::int64_t>(200 * (monotonic_time() - start), 2'000'000'000);
}

}  // namespace

constinit const Feature kTimersFeature{
    .needed_for = channel::kTimers,
    .start = prepare_timers,
    .catch_up = keep_timers,
    .stop =
        [] {
          set_thread_events(JVMTI_DISABLE);
          thread_timers.close();
        },
};

}  // namespace jvmbpf::agent
