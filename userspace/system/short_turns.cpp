#include "userspace/system/short_turns.h"

#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdint>
#include <utility>

#include "base/types.h"

namespace jvmbpf {
namespace {

constexpr timespec kTurn{0, 2 * kMillisecond};  // It ends at the kernel's next tick after that.
constexpr timespec kRest{0, kMillisecond};
constexpr int kUrgentNiceness = -5;
// Since Linux 6.12, a thread that asks for less than the usual slice runs as soon as it wakes.
constexpr Nanos kSchedulerSlice = kMillisecond / 2;

// The kernel's sched_attr, whose header clashes with libc's.
struct SchedulerAttributes {
  std::uint32_t size = sizeof(SchedulerAttributes);
  std::uint32_t policy = SCHED_OTHER;
  std::uint64_t flags = 1;  // SCHED_FLAG_RESET_ON_FORK: new threads and helpers are never urgent.
  std::int32_t niceness = 0;
  std::uint32_t priority = 0;
  std::uint64_t runtime = kSchedulerSlice;
  std::uint64_t deadline = 0;
  std::uint64_t period = 0;
};

void set_niceness(int niceness) {
  // Another policy is the user's choice.
  if ((::sched_getscheduler(0) & ~SCHED_RESET_ON_FORK) != SCHED_OTHER) return;
  const SchedulerAttributes attributes{.niceness = niceness};
  ::syscall(SYS_sched_setattr, 0, &attributes, 0);
}

void rest_after_turn(int /*signal*/) {
  const int saved_errno = errno;
  ::nanosleep(&kRest, nullptr);
  errno = saved_errno;
}

}  // namespace

// A timer on a CPU clock signals on the way back to user code. So it interrupts no system call, and
// the thread never rests with a lock of the kernel's, such as that on a target's mappings.
ShortTurns::ShortTurns(int niceness)
    : usual_niceness_(std::min(::getpriority(PRIO_PROCESS, 0) + niceness, 19)) {
  set_niceness(usual_niceness_);
  struct sigaction action {};
  action.sa_handler = rest_after_turn;
  action.sa_flags = SA_RESTART;
  ::sigaction(SIGVTALRM, &action, nullptr);
  sigset_t signals;
  ::sigemptyset(&signals);
  ::sigaddset(&signals, SIGVTALRM);
  ::pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);

  sigevent event{};
  event.sigev_signo = SIGVTALRM;
  event.sigev_notify = SIGEV_THREAD_ID;
  event._sigev_un._tid = ::gettid();
  timer_t timer{};
  if (::timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer) != 0) return;
  timer_ = timer;
  const itimerspec turns{kTurn, kTurn};
  ::timer_settime(timer, 0, &turns, nullptr);
}

ShortTurns::~ShortTurns() {
  set_urgent(false);
  if (timer_) ::timer_delete(*timer_);
}

void ShortTurns::set_urgent(bool urgent) {
  if (!timer_ || std::exchange(urgent_, urgent) == urgent) return;
  set_niceness(usual_niceness_ + (urgent ? kUrgentNiceness : 0));
}

}  // namespace jvmbpf
