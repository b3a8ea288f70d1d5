#include <gmock/gmock.h>

#include <csignal>
#include <iostream>

#include "base/file.h"
#include "tests/e2e/full_run.h"
#include "tests/java_events/first_sample.h"
#include "tests/report/findings_of.h"
#include "tests/support/must.h"
#include "tests/support/recorder.h"
#include "tests/support/skip.h"
#include "tests/support/workloads.h"
#include "userspace/formats/input.h"
#include "userspace/system/procfs.h"

namespace jvmbpf::test {
namespace {

using testing::HasSubstr;

Child start_events(const Jdk& jdk, const Command& flags = {}) {
  return start_ready(java_main(jdk, "workloads.Events", Command{"-Xmx256m", "-Xmn16m"} + flags));
}

// Returns once the recording has a sample, so its probes are in.
Recorder record_events(const Child& jvm, const Command& events) {
  Recorder recorder{Command{"-p", jvm.pid_text()} + events};
  touch_until_sampled(jvm, recorder);
  return recorder;
}

void order(const Child& jvm, const std::string& what) {
  jvm.send_line(what);
  jvm.wait_for_output("done " + what);
}

double printed(const Child& jvm, const std::string& key) {
  return static_cast<double>(number_after(jvm.out(), key).value_or(0));
}

// The site calls nothing but the class's name.
double weight_at(const Stacks& stacks, const std::string& method, const std::string& klass) {
  return static_cast<double>(stacks.with_chain({"workloads.Events." + method, klass}).total());
}

std::vector<Span> spans_at(const Recorder& recorder, const std::string& method) {
  std::vector<Span> spans = must(load_profile({recorder.file()})).spans;
  std::erase_if(spans, [&](Span& span) {
    return !span.details.contains("site") || span.details["site"] != "workloads.Events." + method;
  });
  return spans;
}

void expect_no_warning(Child& jvm) {
  const Outcome outcome = finish(jvm);
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_THAT(outcome.out, testing::Not(testing::ContainsRegex("warning|WARNING")));
}

class JavaEvents : public JdkTest {};

TEST_P(JavaEvents, AllocSplitsBytesBetweenSitesAndMatchesTheJvmsCount) {
  REQUIRE_BPF();
  Child jvm = start_events(GetParam());
  Recorder recorder = record_events(jvm, {"-e", "alloc"});
  order(jvm, "allocate");
  recorder.stop();

  const Stacks stacks = recorder.weights({"-e", "alloc"}).with("workloads.Events.allocate");
  const auto total = static_cast<double>(stacks.total());
  const double larger = 100 * weight_at(stacks, "threeQuarters", "long[]") / total;
  const double smaller = 100 * weight_at(stacks, "oneQuarter", "byte[]") / total;
  std::cout << larger << "% and " << smaller << "% of " << total / printed(jvm, "allocated ")
            << " times the JVM's count\n";
  EXPECT_NEAR(larger, 75, 3) << stacks;
  EXPECT_NEAR(smaller, 25, 3) << stacks;
  EXPECT_NEAR(total / printed(jvm, "allocated "), 1, 0.1);
  EXPECT_SHARE(stacks.complete().with("start_thread"), stacks, 99);
  expect_no_warning(jvm);
}

TEST_P(JavaEvents, LockTimesWaitsAndNamesTheHolder) {
  REQUIRE_BPF();
  Child jvm = start_events(GetParam(), {"-Xcheck:jni"});
  Recorder recorder = record_events(jvm, {"-e", "lock"});
  order(jvm, "contend");
  recorder.stop();

  const Stacks all = recorder.weights({"-e", "lock"});
  const Stacks stacks = all.minus(all.with("workloads.Events.touch"));
  const double monitor = weight_at(stacks, "waitForMonitor", "workloads.Events$Ledger");
  const auto lock = static_cast<double>(
      stacks.with("*.waitForLock").with_leaf("*.ReentrantLock$NonfairSync").total());
  std::cout << "monitor " << monitor / printed(jvm, "monitor ") << ", lock "
            << lock / printed(jvm, "lock ") << " times the program's timing\n";
  EXPECT_NEAR(monitor / printed(jvm, "monitor "), 1, 0.1) << stacks;
  EXPECT_NEAR(lock / printed(jvm, "lock "), 1, 0.1) << stacks;
  EXPECT_EQ(all.with("*ConditionObject.await").with("*.park").minus(all.with_leaf("*Sync")).total(),
            0)
      << all;
  EXPECT_EQ(all.with("*CountDownLatch.await").total(), 0) << all;

  EXPECT_TRUE(findings_of(recorder.file()).contains("contention"));
  EXPECT_FALSE(findings_of(recorder.file(), "--include CountDownLatch").contains("contention"));

  int held = 0;
  for (const Span& span : spans_at(recorder, "waitForMonitor")) {
    if (!span.details.contains("holder")) continue;
    EXPECT_EQ(span.details.at("holder"), "the-thread-that-holds");
    ++held;
  }
  EXPECT_GE(held, 30);
  EXPECT_GE(spans_at(recorder, "waitForLock").size(), 30U);
  expect_no_warning(jvm);
}

TEST_P(JavaEvents, ExceptionsAreCountedExactly) {
  REQUIRE_BPF();
  Child jvm = start_events(GetParam(), {"-Xcheck:jni"});
  Recorder recorder = record_events(jvm, {"-e", "exceptions"});
  order(jvm, "throw");
  recorder.stop();

  const Stacks stacks = recorder.weights({"-e", "exceptions"});
  EXPECT_EQ(weight_at(stacks, "refuse", "workloads.Events$Refusal"), 3000) << stacks;
  EXPECT_EQ(weight_at(stacks, "divide", "java.lang.ArithmeticException"), 200) << stacks;
  EXPECT_EQ(spans_at(recorder, "refuse").size(), 3000U);
  expect_no_warning(jvm);
}

ON_EVERY_JDK_IN_A_FULL_RUN(JavaEvents, 8);

class LiveObjects : public JdkTest {};

TEST_P(LiveObjects, AreTheGrowingListAndNotTheGarbage) {
  REQUIRE_BPF();
  Child jvm = start_events(GetParam());
  Recorder recorder = record_events(jvm, {"-e", "live,every=128k", "-e", "alloc"});
  order(jvm, "leak");
  recorder.stop();

  constexpr double kKeptBytes = 100'000 * 1024.0;
  const Stacks live = recorder.weights({"-e", "live"});
  std::cout << weight_at(live, "keep", "long[]") / kKeptBytes << " times the list's size\n";
  EXPECT_NEAR(weight_at(live, "keep", "long[]"), kKeptBytes, kKeptBytes / 5) << live;
  EXPECT_EQ(weight_at(live, "discard", "long[]"), 0) << live;
  EXPECT_GT(weight_at(recorder.weights({"-e", "alloc"}), "discard", "long[]"), 9 * kKeptBytes);
  expect_no_warning(jvm);
}

ON_EVERY_JDK(LiveObjects, 11);

TEST(JavaEventLimits, AFloodIsThinnedAndKeepsItsTotal) {
  REQUIRE_BPF();
  const Child jvm = start_events(default_jdk());
  Recorder recorder = record_events(jvm, {"-e", "exceptions"});
  order(jvm, "flood");
  recorder.stop();
  EXPECT_NEAR(weight_at(recorder.weights({"-e", "exceptions"}), "refuse", "*Refusal"), 1'000'000,
              20'000);
  EXPECT_LT(recorder.facts().samples, 50'000);
  EXPECT_THAT(recorder.facts().json, HasSubstr("sampled less often"));
  EXPECT_THAT(findings_of(recorder.file())["exceptions"].dump(), HasSubstr("Events$Refusal"));
  EXPECT_FALSE(findings_of(recorder.file(), "--exclude refuse").contains("exceptions"));
}

TEST(JavaEventLimits, LiveSaysWhenNothingWasCollected) {
  REQUIRE_BPF();
  const Child jvm = start_events(default_jdk(), {"-XX:+UseSerialGC", "-Xms4g", "-Xmx4g", "-Xmn3g"});
  Recorder recorder = record_events(jvm, {"-e", "live", "-e", "alloc"});
  recorder.stop();
  EXPECT_EQ(recorder.weights({"-e", "live"}).total(), 0);
  EXPECT_THAT(recorder.facts().json, HasSubstr("collected no garbage"));
}

TEST(JavaEventLimits, TheNextRecorderWorksAfterAKilledOne) {
  REQUIRE_BPF();
  Child jvm = start_events(default_jdk());
  const Command events{"-e", "exceptions", "-e", "lock", "-e", "live"};
  Recorder killed = record_events(jvm, events);
  killed.child().signal(SIGKILL);
  killed.child().wait();
  Recorder next = record_events(jvm, events);
  order(jvm, "throw");
  next.stop();
  EXPECT_EQ(weight_at(next.weights({"-e", "exceptions"}), "refuse", "*Refusal"), 3000);
  expect_no_warning(jvm);
}

TEST(JavaEventLimits, OptionsThatDoNotApplyAreRefused) {
  REQUIRE_BPF();
  const TempDir directory;
  for (const char* event : {"alloc,min=1ms", "live,every=2g", "lock,every=2", "exceptions,min=1"}) {
    const Outcome outcome = run_jvmbpf({"record", "-e", event, "-o", directory / "x", "true"});
    EXPECT_EQ(outcome.status, 2) << outcome;
    EXPECT_THAT(outcome.err, HasSubstr(" takes "));
  }
}

}  // namespace
}  // namespace jvmbpf::test
