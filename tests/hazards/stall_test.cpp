// The recorder shares a CPU with a profiled thread.
#include <gmock/gmock.h>
#include <sched.h>
#include <sys/resource.h>

#include <algorithm>
#include <csignal>
#include <iostream>

#include "base/clock.h"
#include "tests/support/recorder.h"
#include "tests/support/skip.h"
#include "tests/support/workloads.h"

namespace jvmbpf::test {
namespace {

// Keeps this thread, and what it starts meanwhile, on one CPU and ahead of other tests.
class PinnedThread {
 public:
  PinnedThread() {
    ::sched_getaffinity(0, sizeof(earlier_), &earlier_);
    cpu_set_t one{};
    CPU_SET(::sched_getcpu(), &one);
    ::sched_setaffinity(0, sizeof(one), &one);
    ::setpriority(PRIO_PROCESS, 0, niceness_ - 10);
  }
  PinnedThread(const PinnedThread&) = delete;
  ~PinnedThread() {
    ::sched_setaffinity(0, sizeof(earlier_), &earlier_);
    ::setpriority(PRIO_PROCESS, 0, niceness_);
  }

 private:
  cpu_set_t earlier_{};
  int niceness_ = ::getpriority(PRIO_PROCESS, 0);
};

// The recorder's CPU clock moves between two readings only while this thread is kept waiting.
TEST(Stall, TheRecordersFirstWorkOnAJvmComesInShortTurns) {
  REQUIRE_BPF();
  const Child jvm = start_ready(java_workload(default_jdk(), "split,allocate,calls"));
  jvm.signal(SIGSTOP);
  const PinnedThread pinned;
  Recorder recorder{{"-p", jvm.pid_text() + "," + std::to_string(::getpid()), "-F", "999"}};
  clockid_t clock{};
  ASSERT_EQ(::clock_getcpuclockid(static_cast<pid_t>(recorder.child().pid()), &clock), 0);
  jvm.signal(SIGCONT);

  const Nanos first = now(clock);
  Nanos last = first;
  Nanos longest = 0;
  for (const Nanos end = now(CLOCK_THREAD_CPUTIME_ID) + kSecond;
       now(CLOCK_THREAD_CPUTIME_ID) < end;) {
    const Nanos earlier = std::exchange(last, now(clock));
    longest = std::max(longest, last - earlier);
  }
  recorder.stop();
  std::cout << "longest turn " << longest / kMicrosecond << " us of "
            << (last - first) / kMicrosecond << "\n";
  EXPECT_GT(last - first, 30 * kMillisecond);
  EXPECT_LE(longest, 10 * kMillisecond);
}

}  // namespace
}  // namespace jvmbpf::test
