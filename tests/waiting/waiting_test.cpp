#include <gtest/gtest.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>

#include "tests/support/must.h"
#include "tests/support/recorder.h"
#include "tests/support/skip.h"
#include "tests/support/workloads.h"
#include "userspace/formats/input.h"
#include "userspace/system/procfs.h"

namespace jvmbpf::test {
namespace {

Child start_waiting(const Command& threads, const Jdk& jdk = default_jdk()) {
  return start_ready(java_main(jdk, "workloads.Waiting") + threads);
}

// In nanoseconds, by thread and state.
Stacks times_in(const Recorder& recorder, const Command& view = {}) {
  return recorder.weights(Command{"--by", "thread,state"} + view);
}

std::string peer_of(const Child& jvm, const std::string& thread) {
  return "127.0.0.1:" + std::to_string(number_after(jvm.out(), thread + " port").value_or(0));
}

// Each runs as on this kernel, and as on one that has no sched_exit_tp.
class Wall : public testing::TestWithParam<bool> {
  void SetUp() override {
    REQUIRE_BPF();
    if (GetParam()) ::setenv("JVMBPF_WALK_AT_SWITCH_OUT", "1", 1);
  }
  void TearDown() override { ::unsetenv("JVMBPF_WALK_AT_SWITCH_OUT"); }
};
INSTANTIATE_TEST_SUITE_P(InInterrupt, Wall, testing::Bool());

TEST_P(Wall, SharesAndTotalsAreThoseOfTheClock) {
  Child jvm = start_waiting({"duty", "parked", "pool"});
  Recorder recorder{
      {"-p", jvm.pid_text(), "-e", "wall", "-F", "999", "-d", "4", "--java", "outside"}};
  jvm.send_line("go");
  recorder.wait();
  const std::string findings = finish(jvm).out;
  const auto rested = static_cast<double>(number_after(findings, "rested").value_or(0));
  const auto computed = static_cast<double>(number_after(findings, "computed").value_or(0));
  const double duration = recorder.facts().duration_s;
  const Stacks all = times_in(recorder);

  const Stacks duty = all.rooted_at("duty");
  EXPECT_NEAR(duty.seconds(), duration, 0.03 * duration) << duty;
  EXPECT_NEAR(percent(duty.with("*Waiting.rest"), duty), 100 * rested / (rested + computed), 3);
  EXPECT_SHARE(duty.with("sleeping").with("*Waiting.rest"), duty.with("sleeping"), 97);
  EXPECT_SHARE(duty.with("running").with("*Waiting.compute"), duty.with("running"), 80);

  const Stacks parked = all.rooted_at("parked");
  EXPECT_NEAR(parked.seconds(), duration, 0.03 * duration);
  EXPECT_SHARE(parked.complete().with_in_order({"sleeping", "java.lang.Thread.run",
                                                "*Waiting.parkForEver", "Unsafe_Park", "*futex*"}),
               parked, 100);
  const Stacks range = times_in(recorder, {"--from", "0.7", "--to", "1.3"});
  // The file keeps times to the microsecond.
  EXPECT_NEAR(range.rooted_at("parked").seconds(), 0.6, 2e-6);

  const Stacks busy = times_in(recorder, {"--no-idle"});
  EXPECT_NEAR(all.rooted_at("pool").seconds(), duration, 0.03 * duration);
  EXPECT_EQ(busy.rooted_at("pool").total(), 0);
  EXPECT_EQ(busy.rooted_at("Reference Handler").total(), 0);
  EXPECT_EQ(busy.rooted_at("parked").total(), parked.total());
}

double printed_seconds(const Child& jvm, const std::string& key) {
  return static_cast<double>(number_after(jvm.out(), key).value_or(0)) / kSecond;
}

TEST_P(Wall, EachLongWaitAmongManyShortOnesHasItsOwnLengthAndStack) {
  const Command same_cpu = on_one_cpu();
  const Child jvm = start_ready(same_cpu + in_real_time(2) +
                                java_main(default_jdk(), "workloads.Waiting") + Command{"mixed"});
  Recorder recorder{{"-p", jvm.pid_text(), "-e", "wall", "--java", "outside"}};
  {
    const Child spinner{same_cpu + in_real_time(1) + native_workload("spin")};
    spinner.wait_for_cpu(20 * kMillisecond);
    jvm.send_line("go");
    jvm.wait_for_output("mixed ");
  }
  recorder.stop();
  const Stacks all = times_in(recorder).rooted_at("mixed").complete();
  const double waited = printed_seconds(jvm, "mixed ");
  EXPECT_NEAR(all.with("*Waiting.longWait").seconds() + all.with("*.shortWait").seconds(), waited,
              0.02 * waited + 0.02)
      << times_in(recorder).rooted_at("mixed");
  const double slept = all.with("*Waiting.longWait").with("sleeping").seconds();
  EXPECT_GE(slept, 1.5 - 0.03) << all;
  EXPECT_LE(slept, printed_seconds(jvm, "long ")) << all;  // A timer can be late.
  const Profile profile = must(load_profile({recorder.file()}));
  const auto is_long = [&](const Sample& sample) {
    return profile.threads[raw(sample.thread)].name == "mixed" &&
           static_cast<Nanos>(sample.weight) > 290 * kMillisecond;
  };
  EXPECT_GE(std::ranges::count_if(profile.samples, is_long), 5);
}

TEST_P(Wall, EachOfTwoThousandThreadsHasItsWholeTime) {
  const Child jvm = start_waiting({"crowd", "duty"});
  Recorder recorder{{"-p", jvm.pid_text(), "-e", "wall", "-d", "4", "--java", "outside"}};
  recorder.wait();
  const Profile profile = must(load_profile({recorder.file()}));
  std::map<std::string, double> seconds;
  for (const Sample& sample : profile.samples) {
    const std::string& name = profile.threads[raw(sample.thread)].name;
    if (name.starts_with("crowd-") || name == "duty") {
      seconds[name] += static_cast<double>(sample.weight) / kSecond;
    }
  }
  ASSERT_EQ(seconds.size(), 2001U);
  const auto [least, most] =
      std::ranges::minmax_element(seconds, {}, [](const auto& each) { return each.second; });
  const double duration = recorder.facts().duration_s;
  EXPECT_NEAR(least->second, duration, 0.02 * duration) << least->first;
  EXPECT_NEAR(most->second, duration, 0.02 * duration) << most->first;
  const Stacks crowd = times_in(recorder).rooted_at("crowd-*");
  EXPECT_SHARE(crowd.complete().with("*Waiting.waitAtRandom"), crowd, 99);
}

TEST_P(Wall, ThreadsThatLiveBrieflyKeepTheirShares) {
  const Child jvm = start_waiting({"brief"});
  Recorder recorder{{"-p", jvm.pid_text(), "-e", "offcpu", "--java", "outside"}};
  jvm.send_line("go");
  jvm.wait_for_output("all ended");
  recorder.stop();
  const Stacks all = times_in(recorder);
  const double first = all.with("*Waiting.firstPhase").seconds();
  const double last = all.with("*Waiting.lastPhase").seconds();
  const double timed = printed_seconds(jvm, "first ") + printed_seconds(jvm, "last ");
  EXPECT_NEAR(first + last, timed, 0.08 * timed) << all;
  // About 1,000 picks, so this is over four standard deviations.
  EXPECT_NEAR(last / (first + last), printed_seconds(jvm, "last ") / timed, 0.07) << all;
}

TEST_P(Wall, OfTwoReadersTheFedOneComputesAndTheStarvedOneWaits) {
  const Child jvm = start_waiting({"fed", "starved", "impatient"});
  // It computes for 2 ms after each sleep of 10, with which 99 Hz can keep step.
  Recorder recorder{
      {"-p", jvm.pid_text(), "-e", "cpu", "-e", "wall", "-e", "io", "-F", "999", "-d", "2"}};
  recorder.wait();
  const double duration = recorder.facts().duration_s;
  const Stacks cpu = times_in(recorder, {"-e", "cpu"});
  EXPECT_GT(cpu.with("*Waiting.readFed").total(), 0);
  EXPECT_EQ(cpu.rooted_at("starved").total(), 0);

  const Stacks wall = times_in(recorder, {"-e", "wall"}).rooted_at("starved");
  EXPECT_NEAR(wall.with_in_order({"sleeping", "*Waiting.readStarved", "tcp_recvmsg*"}).seconds(),
              duration, 0.05 * duration)
      << wall;

  const Stacks io = times_in(recorder, {"-e", "io"});
  for (const char* thread : {"fed", "starved", "impatient"}) {
    const Stacks calls = io.rooted_at(thread);
    EXPECT_SHARE(calls.with("*Waiting.read*").with_leaf(peer_of(jvm, thread)), calls, 99);
  }
  EXPECT_NEAR(io.rooted_at("starved").seconds(), duration, 0.05 * duration);
}

TEST_P(Wall, OffCpuTellsRunnableAndHonoursMin) {
  const Child jvm = start_ready(on_one_cpu() + java_main(default_jdk(), "workloads.Waiting") +
                                Command{"spinning", "spinning", "fed", "parked"});
  Recorder every{{"-p", jvm.pid_text(), "-e", "offcpu", "-d", "1.5", "--java", "outside"}};
  Recorder slow{{"-p", jvm.pid_text(), "-e", "offcpu,min=1", "-d", "1.5", "--java", "outside"}};
  every.wait();
  slow.wait();
  const Stacks spinning = times_in(every).rooted_at("spinning");
  EXPECT_GT(spinning.with_in_order({"runnable", "*Waiting.compute"}).seconds(), 1) << spinning;
  EXPECT_EQ(spinning.with("running").total(), 0);
  EXPECT_GT(times_in(every).rooted_at("feeder").total(), 0);
  EXPECT_EQ(times_in(slow).rooted_at("feeder").total(), 0);
  EXPECT_GT(times_in(slow).rooted_at("parked").seconds(), 1.4);
}

TEST(LongWait, SurvivesTheRecorderBeingKilled) {
  REQUIRE_BPF();
  const Child jvm = start_waiting({"parked"});
  Recorder recorder{{"-p", jvm.pid_text(), "-e", "offcpu", "--java", "outside"}};
  const auto parked = [&] { return times_in(recorder).with("*Waiting.parkForEver").seconds(); };
  wait_until([&] { return parked() > 1; }, "a second of the wait to reach the file");
  recorder.child().signal(SIGKILL);
  recorder.child().wait();
  EXPECT_GT(parked(), 1);
}

TEST(Io, NamesTheFileAndCountsEachWriteWithItsBytes) {
  REQUIRE_BPF();
  const TempDir directory;
  const std::string path = directory / "journal.log";
  const Child jvm = start_waiting({path});
  Recorder recorder{{"-p", jvm.pid_text(), "-e", "io,min=0", "--java", "outside"}};
  jvm.send_line("go");
  jvm.wait_for_output("written");
  recorder.stop();
  EXPECT_EQ(recorder.stacks().with("*Waiting.writeFile").with_leaf(path).total(), 25)
      << recorder.stacks();
}

TEST(Io, SeesAPollThatSpansTheRecording) {
  REQUIRE_BPF();
  const Child jvm = start_waiting({"patient"});
  Recorder recorder{{"-p", jvm.pid_text(), "-e", "io", "-d", "1.5", "--java", "outside"}};
  recorder.wait();
  const Stacks calls = times_in(recorder).rooted_at("patient");
  const double duration = recorder.facts().duration_s;
  EXPECT_NEAR(calls.with("*Waiting.readStarved").with_leaf(peer_of(jvm, "patient")).seconds(),
              duration, 0.05 * duration)
      << calls;
}

class Threads : public JdkTest {};
ON_EVERY_JDK(Threads, 8);

// The lines of one thread.
std::string part_for(const std::string& dump, const std::string& thread) {
  const std::size_t at = dump.find('"' + thread + '"');
  return at == std::string::npos ? "" : dump.substr(at, dump.find("\n\n", at) - at);
}

TEST_P(Threads, ShowsRunningWaitingAndStoppedThreads) {
  REQUIRE_BPF();
  const Child jvm = start_waiting({"spinning", "parked"}, GetParam());
  const Outcome live = run_jvmbpf({"threads", "-p", jvm.pid_text()});
  EXPECT_TRUE(matches("*: runn*Waiting.compute*Thread.run*", part_for(live.out, "spinning")))
      << live;
  EXPECT_TRUE(matches("*: sleeping*futex*Waiting.parkForEver*", part_for(live.out, "parked")))
      << live;

  jvm.signal(SIGSTOP);
  const Outcome stopped = run_jvmbpf({"threads", "-p", jvm.pid_text()});
  EXPECT_TRUE(matches("process *stopped by a signal*", stopped.out)) << stopped;
  EXPECT_TRUE(matches("*do_signal_stop*Waiting.*Thread.run*", part_for(stopped.out, "spinning")))
      << stopped;
}

}  // namespace
}  // namespace jvmbpf::test
