// Virtual threads that are parked, which are sampled from the heap.
#include <gmock/gmock.h>

#include <sstream>

#include "tests/e2e/live.h"
#include "tests/report/findings_of.h"
#include "tests/support/recorder.h"
#include "tests/support/skip.h"
#include "tests/support/workloads.h"

namespace jvmbpf::test {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;

Child start_unmounted(const Jdk& jdk, const Command& arguments, const Command& flags = {}) {
  return start_ready(java_main(jdk, "workloads.Unmounted", flags) + arguments);
}

Recorder record_unmounted(const Child& jvm, const Command& options) {
  Recorder recorder{Command{"-p", jvm.pid_text()} + options};
  recorder.wait();
  return recorder;
}

class Unmounted : public LiveTestWith<Jdk> {};

TEST_P(Unmounted, TwoHundredThatSleepForFiveSecondsComeToAThousand) {
  Child jvm = start_unmounted(GetParam(), {"once"});
  Recorder recorder{{"-p", jvm.pid_text(), "-e", "wall", "--java", "outside"}};
  jvm.send_line("go");
  jvm.wait_for_output("done");
  recorder.stop();
  const Stacks own = recorder.weights({"--by", "pool,tid"}).rooted_at("sleeper-*");
  EXPECT_NEAR(own.with_in_order({"sleeper-*", "#*", "*Continuation.enter", "*Unmounted.sleepOnce",
                                 "java.lang.Thread.sleep", "*Continuation.yield0"})
                  .seconds(),
              1000, 100)
      << own;
  EXPECT_GT(recorder.stacks({"--by", "thread"}).rooted_at("sleeper-17").total(), 0);
}

TEST_P(Unmounted, AHundredThousandAreCountedAndGrouped) {
  const Child jvm = start_unmounted(GetParam(), {"crowd", "100000"});
  const Recorder recorder = record_unmounted(jvm, {"-e", "wall", "-d", "2"});
  const Stacks all = recorder.weights({"--by", "thread"}).rooted_at("[virtual]");
  EXPECT_NEAR(all.seconds() / recorder.facts().duration_s, 100'000, 5000);
  EXPECT_FALSE(recorder.facts().process(jvm.pid()).agent);
  const std::string threads = run_jvmbpf({"threads", "-p", jvm.pid_text()}).out;
  // A thread's frames are compiled or not, as they were when it parked.
  std::map<bool, int> by_site;
  for (std::size_t at = 0; (at = threads.find("\"[virtual]\" virtual #", at)) != std::string::npos;
       ++at) {
    std::string group = threads.substr(at, threads.find("\n\n", at) - at);
    std::erase(group, ',');
    const std::size_t more = group.find(" and ");
    by_site[group.find("Unmounted.seldom") != std::string::npos] +=
        1 + (more < group.find('\n') ? std::stoi(group.substr(more + 5)) : 0);
  }
  EXPECT_EQ(by_site, (std::map<bool, int>{{false, 75'000}, {true, 25'000}}));
  EXPECT_LT(std::ranges::count(threads, '"') / 2, 200);
}

TEST_P(Unmounted, AFewThatAreLeftOfACrowdAreCounted) {
  const Child jvm = start_unmounted(GetParam(), {"thinned", "100000"});
  const Recorder recorder = record_unmounted(jvm, {"-e", "wall", "-d", "1"});
  EXPECT_NEAR(recorder.weights().with("*Unmounted.often").seconds() / recorder.facts().duration_s,
              1000, 200);
}

TEST_P(Unmounted, NoTimeIsLostToACollectionAtTheStartOrTheEnd) {
  const Child jvm = start_unmounted(GetParam(), {"paused"});
  for (const char* seconds : {"0.6", "0.7", "0.8"}) {
    const Recorder recorder = record_unmounted(jvm, {"-e", "wall", "-d", seconds});
    const Stacks all = recorder.weights({"--by", "thread"});
    EXPECT_NEAR(all.rooted_at("[virtual]").seconds() / all.with("*Unmounted.main").seconds(), 200,
                10)
        << seconds;
  }
}

TEST_P(Unmounted, WaitsForALockHaveTheirHolders) {
  const Child jvm = start_unmounted(GetParam(), {"locks"});
  const Recorder recorder = record_unmounted(jvm, {"-e", "lock", "-e", "wall", "-d", "2"});
  const Stacks waits = recorder.weights({"--by", "holder"}).with_leaf("*ReentrantLock$FairSync");
  EXPECT_NEAR(waits.seconds() / recorder.facts().duration_s, 4, 0.6);
  EXPECT_SHARE(waits.rooted_at("locker-*"), waits, 80);
  EXPECT_THAT(findings_of(recorder.file()).at("contention").at("evidence").get<std::string>(),
              HasSubstr("held by workloads.Unmounted.often"));
}

TEST_P(Unmounted, WaitsForAMonitorCountOnce) {
  const Child jvm =
      start_unmounted(GetParam(), {"monitors"}, {"-Djdk.virtualThreadScheduler.parallelism=5"});
  const Recorder recorder = record_unmounted(jvm, {"-e", "lock", "-d", "2"});
  const Stacks waits = recorder.weights().with("*Unmounted.holdMonitor");
  const double threads = waits.seconds() / recorder.facts().duration_s;
  EXPECT_NEAR(threads, 4, 0.8) << waits;
}

TEST_P(Unmounted, AMonitorThatIsNeverReleasedIsWaitedFor) {
  const Child jvm =
      start_unmounted(GetParam(), {"stuck"}, {"-Djdk.virtualThreadScheduler.parallelism=2"});
  const Recorder recorder = record_unmounted(jvm, {"-e", "lock", "-e", "wall", "-d", "2"});
  EXPECT_GT(recorder.weights().with("*Unmounted.enterMonitor").seconds(), 0.5);
  const Stacks waits =
      recorder.weights({"-e", "wall", "--by", "thread,holder"}).with("*Unmounted.enterMonitor");
  EXPECT_SHARE(waits.with_chain({"blocked", "owner"}), waits, 80);
}

TEST_P(Unmounted, AClassInitialiserIsFoundToPin) {
  const Child jvm = start_unmounted(GetParam(), {"initialiser"});
  const Recorder recorder = record_unmounted(jvm, {"-e", "wall", "-d", "1"});
  EXPECT_THAT(findings_of(recorder.file()).at("pinned-carrier").at("title").get<std::string>(),
              HasSubstr("Unmounted$SlowToInitialise.<clinit> pins"));
  EXPECT_NEAR(recorder.weights({"--by", "thread"}).rooted_at("initialising").seconds(),
              recorder.facts().duration_s, 0.1);
}

TEST_P(Unmounted, AReadIsTimedFromTheCallThatWouldHaveBlocked) {
  const Child jvm = start_unmounted(GetParam(), {"socket"});
  const Recorder recorder = record_unmounted(jvm, {"-e", "io", "-d", "1.5"});
  const std::string port = std::to_string(std::stoi(jvm.out().substr(5)));
  const Stacks reads = recorder.weights({"--by", "thread"})
                           .rooted_at("reader")
                           .with("*Unmounted.readByte")
                           .with_leaf("127.0.0.1:" + port);
  EXPECT_NEAR(reads.seconds() / recorder.facts().duration_s, 0.9, 0.15) << recorder.weights();
  EXPECT_THAT(run_jvmbpf({"info", "--json", recorder.file()}).out, HasSubstr("io lacks the calls"));
}

ON_EVERY_JDK(Unmounted, 21);

TEST(UnlistedVirtualThreads, AreSaidToBeMissing) {
  REQUIRE_BPF();
  SKIP_UNLESS(!installed_jdks(21).empty(), "needs JDK 21");
  const Child jvm =
      start_unmounted(installed_jdks(21).back(), {"locks"}, {"-Djdk.trackAllThreads=false"});
  const Recorder recorder = record_unmounted(jvm, {"-e", "wall", "-d", "0.5"});
  EXPECT_THAT(run_jvmbpf({"report", recorder.file()}).out,
              ::testing::AllOf(ContainsRegex("without[ \n]some[ \n]virtual"),
                               HasSubstr("trackAllThreads")));
}

struct Collector {
  int jdk;
  const char* name;
  Command flags;
};
std::ostream& operator<<(std::ostream& stream, const Collector& each) {
  return stream << each.name << each.jdk;
}

class WhileCollecting : public ::testing::TestWithParam<Collector> {};

TEST_P(WhileCollecting, TwoSitesGetTheirShares) {
  REQUIRE_BPF();
  SKIP_UNLESS(find_jdk(GetParam().jdk) != nullptr, "needs that JDK");
  const Child jvm =
      start_unmounted(*find_jdk(GetParam().jdk), {"sites"}, GetParam().flags + Command{"-Xmx64m"});
  const auto times_at_sites = [&](const std::string& mark) {
    jvm.send_line(mark);
    jvm.wait_for_output(mark);
    std::pair<double, double> times;
    std::istringstream{jvm.out().substr(jvm.out().find(mark) + mark.size())} >> times.first >>
        times.second;
    return times;
  };
  Recorder recorder{{"-p", jvm.pid_text(), "-e", "wall", "-d", "3"}};
  const auto before = times_at_sites("before");
  recorder.wait();
  const auto after = times_at_sites("after");
  const double often = after.first - before.first, seldom = after.second - before.second;
  EXPECT_GE(json_report(recorder.file()).at("jvms").at(0).at("gc_pauses").at("count"), 6);

  const Stacks all = recorder.weights({"--by", "thread"}).rooted_at("[virtual]");
  const Stacks parked = all.minus(all.with("*.runContinuation")).complete();
  EXPECT_NEAR(all.seconds() / recorder.facts().duration_s, 200, 10);
  Stacks right = parked.with_chain({"*.sleepAtBothSites", "*.often", "java.lang.Thread.sleep"});
  EXPECT_NEAR(percent(right, parked), 100 * often / (often + seldom), 4);
  right += parked.with_chain({"*.sleepAtBothSites", "*.seldom", "*.descend", "*.descend",
                              "*.descend", "java.lang.Thread.sleep"});
  EXPECT_SHARE(right.with_in_order({"*Continuation.enter", "*.sleepAtBothSites"})
                   .with_leaf("*Continuation.yield0"),
               parked, 99.5);
  EXPECT_SHARE(parked, all, 97);
}

INSTANTIATE_TEST_SUITE_P(
    , WhileCollecting,
    ::testing::Values(Collector{21, "G1", {"-XX:+UseG1GC"}}, Collector{21, "Z", {"-XX:+UseZGC"}},
                      Collector{21, "GenerationalZ", {"-XX:+UseZGC", "-XX:+ZGenerational"}},
                      Collector{21, "Shenandoah", {"-XX:+UseShenandoahGC"}},
                      Collector{25, "CompactG1", {"-XX:+UseG1GC", "-XX:+UseCompactObjectHeaders"}},
                      Collector{25, "Z", {"-XX:+UseZGC"}},
                      Collector{25, "Shenandoah", {"-XX:+UseShenandoahGC"}},
                      Collector{25, "Parallel", {"-XX:+UseParallelGC"}}),
    ::testing::PrintToStringParamName());

}  // namespace
}  // namespace jvmbpf::test
