// `record` without root, beyond the plain case.
#include <csignal>
#include <filesystem>

#include "base/units.h"
#include "tests/api/own_jvm.h"

namespace jvmbpf::test {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;

class Timers : public ::testing::Test {
 protected:
  [[nodiscard]] Child start(const std::string& workloads, const Command& flags = {}) const {
    return start_ready(Command{"nice", "-n", "-10"} +
                       unprivileged(java_workload(default_jdk(), workloads, flags, kit_.path())));
  }
  Kit kit_;
};

bool has_timers(const Child& jvm) {
  return !must(read_file(proc_path(jvm.pid(), "timers"))).empty();
}

TEST_F(Timers, GiveNativeFramesAndInterruptNoSystemCall) {
  Child jvm = start("jni,allocate,blocking", {"-Xmn4m"});  // So that its own threads have work.
  Child recorder = kit_.start_recording(jvm);
  jvm.wait_for_cpu(2 * kSecond);
  // The function is so short that few ticks land in it.
  jvm.wait_for([&] { return kit_.stacks().with("Java_workloads_JniCalls_mix").total() > 0; },
               "a sample in the JNI function");
  recorder.signal(SIGINT);
  ASSERT_EQ(recorder.wait().status, 0);
  EXPECT_THAT(finish(jvm).out, ContainsRegex("calls=[1-9][0-9]* eintr=0 short=0"));

  const Stacks all = kit_.stacks({"--by", "thread"});
  const Stacks native = all.with("Java_workloads_JniCalls_mix");
  EXPECT_SHARE(native.rooted_at("jni").with_chain(
                   {"workloads.JniCalls.step", "workloads.JniCalls.mix", "Java_*"}),
               native, 95);
  const Stacks of_the_jvm = all.with("Thread::call_run");
  EXPECT_SHARE(of_the_jvm.complete(), of_the_jvm, 95);
  EXPECT_SHARE(all.complete(), all, 90);
}

TEST_F(Timers, MissNoTimeOfThreadsThatTheKernelsTickSeldomFinds) {
  // Most of a short life goes into starting and ending, which has no stack.
  for (const auto& [mode, with_stacks] : {std::pair{"turns", 90}, {"lives", 10}}) {
    SCOPED_TRACE(mode);
    std::filesystem::remove(kit_.file());
    const Child jvm = start_ready(unprivileged(
        java_main(default_jdk(), "workloads.Brief", {}, kit_.path()) + Command{mode, "5000"}));
    Child recorder = kit_.start_recording(jvm);
    const Nanos start = jvm.cpu_time();
    jvm.wait_for_cpu(4 * kSecond);  // Under 50 ms can't be told from the time to start and stop.
    jvm.signal(SIGSTOP);
    const double used = to_seconds(jvm.cpu_time() - start);
    recorder.signal(SIGINT);
    ASSERT_EQ(recorder.wait().status, 0);
    const Stacks all = kit_.stacks();
    const double sampled = static_cast<double>(all.total()) / 250;
    EXPECT_GE(sampled, 0.98 * used);
    EXPECT_LE(sampled, to_seconds(jvm.cpu_time()));
    EXPECT_SHARE(all.minus(all.with("[cut: no timer]")), all, with_stacks);
    EXPECT_SHARE(all.with("workloads.Brief.work"), all, 5);
  }
}

TEST_F(Timers, GoWhenTheRecorderIsKilled) {
  Child jvm = start("split");
  const Child recorder = kit_.start_recording(jvm);
  EXPECT_TRUE(has_timers(jvm));
  recorder.signal(SIGKILL);
  jvm.wait_for([&] { return !has_timers(jvm); }, "the timers to go");
  EXPECT_EQ(finish(jvm).status, 0);
}

TEST_F(Timers, FollowACommandsJvmToItsLastSample) {
  // The JVM works until it is sampled, however long attaching takes.
  const Command script{"sh", "-c", R"(until [ -e "$0" ]; do sleep 0.1; done | "$@"; exit 5)",
                       kit_.file()};
  const Outcome outcome =
      run(kit_.record(Command{"--"} + script + kit_.profiled(default_jdk(), "told", 0.4)));
  EXPECT_EQ(outcome.status, 5) << outcome;
  EXPECT_THAT(outcome.err, HasSubstr("kernel frames are missing"));
  const Stacks split = kit_.stacks({"--exclude", "warmUp"}).with("workloads.Profiled.split");
  EXPECT_GE(split.total(), 95) << "of 100: " << split;
}

TEST_F(Timers, WhatNeedsRootSaysSo) {
  const Child sleeper{unprivileged({"sleep", "100"})};
  for (const Command& call : {Command{"-p", sleeper.pid_text()}, Command{"-e", "wall", "true"},
                              Command{"--java", "outside", "true"}}) {
    const Outcome outcome = run(kit_.record(call));
    EXPECT_EQ(outcome.status, 1) << outcome;
    EXPECT_THAT(outcome.err, HasSubstr("sudo"));
    EXPECT_FALSE(exists(kit_.file()));
  }
}

}  // namespace
}  // namespace jvmbpf::test
