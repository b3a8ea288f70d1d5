#include <gmock/gmock.h>

#include <iostream>

#include "base/clock.h"
#include "tests/e2e/full_run.h"
#include "tests/java_events/first_sample.h"
#include "tests/support/must.h"
#include "tests/support/recorder.h"
#include "tests/support/skip.h"
#include "tests/support/workloads.h"
#include "userspace/formats/input.h"
#include "userspace/system/procfs.h"

namespace jvmbpf::test {
namespace {

// Returns once the recording has a sample, so the hooks and the probe are in.
Recorder record_locks(const Child& jvm, const std::string& event) {
  Recorder recorder{{"-p", jvm.pid_text(), "-e", event}};
  touch_until_sampled(jvm, recorder);
  return recorder;
}

// The nanoseconds that the program timed itself.
double obey(const Child& jvm, const std::string& what) {
  jvm.send_line(what);
  jvm.wait_for_output("done " + what);
  return static_cast<double>(number_after(jvm.out(), what + " ").value_or(0));
}

Stacks lock_times(const Recorder& recorder) {
  return Stacks::parse(
      output_of({jvmbpf_program(), "report", recorder.file(), "-f", "folded", "--by", "thread"}));
}

class Locks : public JdkTest {};
ON_EVERY_JDK_IN_A_FULL_RUN(Locks, 8);

TEST_P(Locks, TimeKeptFromALockCountsHoweverItCameAbout) {
  REQUIRE_BPF();
  struct Way {
    std::string order, method, leaf;
    double timed = 0;
  };
  std::vector<Way> ways{{"reentrant", "loseReentrant", "*.ReentrantLock$NonfairSync"},
                        {"writer", "loseWriter", "*.ReentrantReadWriteLock$NonfairSync"},
                        {"stamped", "loseStamped", "*.StampedLock"},
                        {"spinning", "spinForStamped", "*.StampedLock"},
                        {"notified", "notified", "workloads.Locks$Ledger"},
                        {"signalled", "signalled", "*.ReentrantLock$NonfairSync"},
                        {"timeout", "timedOut", "workloads.Locks$Ledger"}};
  Child jvm = start_ready(java_main(GetParam(), "workloads.Locks", {"-Xcheck:jni"}));
  Recorder recorder = record_locks(jvm, "lock");
  for (Way& way : ways) way.timed = obey(jvm, way.order);
  recorder.stop();

  const Stacks all = lock_times(recorder);
  for (const Way& way : ways) {
    const Stacks own = all.complete().with("workloads.Locks." + way.method).with_leaf(way.leaf);
    const double ratio = static_cast<double>(own.total()) / way.timed;
    std::cout << way.order << ": " << ratio << " times the program's timing\n";
    // A limit that docs/locks.md states: attempts that spin, and last about as long as `min`.
    const bool spins_briefly = way.order == "stamped" && GetParam().major < 14;
    EXPECT_GE(ratio, spins_briefly ? 0.5 : 0.9) << way.order << "\n" << all;
    EXPECT_LE(ratio, 1.1) << way.order << "\n" << all;
  }
  EXPECT_EQ(all.rooted_at("idle").total(), 0) << all;
  const Outcome outcome = finish(jvm);
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_THAT(outcome.out, testing::Not(testing::ContainsRegex("warning|WARNING")));
}

TEST_P(Locks, AWaitThatNeverEndsCounts) {
  REQUIRE_BPF();
  const Child jvm = start_ready(java_main(GetParam(), "workloads.Locks"));
  Recorder recorder = record_locks(jvm, "lock");
  const Nanos before_start = now();
  obey(jvm, "stuck");
  const Nanos after_start = now();
  ::usleep(500'000);
  const Nanos before_end = now();
  recorder.stop();
  const Nanos after_end = now();

  const Stacks all = lock_times(recorder).complete();
  const auto duration = static_cast<Nanos>(recorder.facts().duration_s * kSecond);
  for (const auto& [thread, site, leaf] :
       {std::tuple{"monitor", "*.stuckAtMonitor", "workloads.Locks$Ledger"},
        std::tuple{"lock", "*.stuckAtLock", "*.ReentrantLock$NonfairSync"}}) {
    const Stacks stuck = all.with(site).with_leaf(leaf);
    const Nanos late = stuck.rooted_at(std::string{"late-"} + thread).total();
    EXPECT_GE(late, before_end - after_start) << all;
    EXPECT_LE(late, after_end - before_start) << all;
    const Nanos early = stuck.rooted_at(std::string{"early-"} + thread).total();
    EXPECT_GT(early, late) << all;
    EXPECT_LE(early, duration) << all;
  }
  std::vector<Span> spans = must(load_profile({recorder.file()})).spans;
  EXPECT_TRUE(std::ranges::any_of(spans, [](Span& span) {
    return span.details["site"] == "workloads.Locks.stuckAtLock" &&
           span.details["result"] == "unfinished";
  }));
}

TEST(OldLockWait, HasItsClassThoughACollectionHidItAtFirst) {
  REQUIRE_BPF();
  const Child jvm = start_ready(java_main(default_jdk(), "workloads.Locks"));
  jvm.send_line("collect");
  Recorder recorder{{"-p", jvm.pid_text(), "-e", "lock"}};
  recorder.wait_for_agent();
  ::usleep(500'000);
  obey(jvm, "touch");
  recorder.stop();
  const Stacks stuck = lock_times(recorder).with("*.stuckAtMonitor");
  EXPECT_SHARE(stuck.with_leaf("workloads.Locks$Ledger"), stuck, 100);
}

TEST(LockMin, AppliesToTheWholeAttempt) {
  REQUIRE_BPF();
  const Child jvm = start_ready(java_main(default_jdk(), "workloads.Locks"));
  Recorder recorder = record_locks(jvm, "lock,min=10ms");
  const double timed = obey(jvm, "reentrant");
  recorder.stop();
  std::vector<Span> spans = must(load_profile({recorder.file()})).spans;
  std::erase_if(spans, [](Span& span) { return span.details["site"] != "workloads.Locks.lose"; });
  ASSERT_FALSE(spans.empty());
  // No one park of those lasts a millisecond, and each attempt is one span.
  EXPECT_LE(static_cast<double>(spans.size()), 2 * timed / (10 * kMillisecond));
  const Stacks lost = lock_times(recorder).with("*.loseReentrant");
  EXPECT_GT(lost.total(), 10 * kMillisecond);
  EXPECT_LT(static_cast<double>(lost.total()), 1.1 * timed);
}

}  // namespace
}  // namespace jvmbpf::test
