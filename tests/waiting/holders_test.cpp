// Who a wait was for, in real processes.
#include <gmock/gmock.h>

#include <iterator>
#include <numeric>
#include <sstream>

#include "tests/e2e/full_run.h"
#include "tests/e2e/live.h"
#include "tests/report/findings_of.h"
#include "tests/support/recorder.h"
#include "tests/support/skip.h"
#include "tests/support/workloads.h"

namespace jvmbpf::test {
namespace {

using ::testing::HasSubstr;

class Holders : public LiveTestWith<Jdk> {
 protected:
  static Child start(const std::string& mode) {
    return start_ready(java_main(GetParam(), "workloads.Holders") + Command{mode});
  }

  static void expect_each_holders_share(const std::string& mode) {
    Child jvm = start(mode);
    Recorder recorder{{"-p", jvm.pid_text(), "-e", "lock", "-e", "wall"}};
    recorder.wait_for_agent();
    jvm.send_line("go");
    jvm.wait_for_output("done");
    recorder.stop();
    std::istringstream told{jvm.out().substr(jvm.out().find("ready") + 5)};
    const std::vector<double> waited_for{std::istream_iterator<double>{told}, {}};
    ASSERT_EQ(waited_for.size(), 5);
    for (const char* event : {"lock", "wall"}) {
      const Stacks all =
          recorder.weights({"-e", event, "--by", "holder", "--where", "state=sleeping"})
              .with("*Holders.takeTurn");
      const Stacks waits = all.minus(all.with("*.parkNanos"));
      for (std::size_t i = 0; i < waited_for.size(); ++i) {
        EXPECT_NEAR(
            percent(waits.rooted_at("holder-" + std::to_string(i)), waits),
            100 * waited_for[i] / std::accumulate(waited_for.begin(), waited_for.end(), 0.0), 10)
            << event << waits;
      }
      EXPECT_THAT(findings_of(recorder.file(), std::string{"-e "} + event)
                      .at("contention")
                      .at("evidence")
                      .get<std::string>(),
                  HasSubstr("held by workloads.Holders.hold"));
    }
    const Stacks naps =
        recorder.stacks({"--follow", "--where", "state=sleeping"}).with("*Holders.nap");
    EXPECT_SHARE(naps.with_leaf("[timer]"), naps, 95);
    EXPECT_EQ(naps.with("[waits for holder*").total(), 0) << naps;
  }
};

TEST_P(Holders, EachGetsItsShareOfAMonitor) { expect_each_holders_share("monitor"); }
TEST_P(Holders, EachGetsItsShareOfAReentrantLock) { expect_each_holders_share("reentrant"); }

TEST_P(Holders, ADeadlockFromBeforeTheRecordingIsFoundWithItsRing) {
  const Child jvm = start("deadlock");
  for (const char* event : {"wall", "lock"}) {
    Recorder recorder{{"-p", jvm.pid_text(), "-e", event}};
    if (std::string_view{event} == "lock") recorder.wait_for_agent();
    wait_until([&] { return findings_of(recorder.file()).contains("deadlock"); }, "the deadlock",
               20 * kSecond);
    recorder.stop();
    const nlohmann::json first = json_report(recorder.file()).at("findings").at(0);
    EXPECT_THAT(
        first.at("evidence").get<std::string>(),
        ::testing::AllOf(HasSubstr("first waits in workloads.Holders.monitorThenLock for second"),
                         HasSubstr("second waits in workloads.Holders.lockThenMonitor for first")));
  }
  EXPECT_THAT(
      run_jvmbpf({"threads", "-p", jvm.pid_text()}).out,
      ::testing::ContainsRegex("\"first\" tid [0-9]+: sleeping, for a lock held by \"second\""));
}

ON_EVERY_JDK_IN_A_FULL_RUN(Holders, 8);

class Waker : public LiveTest {};

TEST_F(Waker, LockAloneNamesTheCodeThatReleased) {
  Child jvm = start_ready(java_main(default_jdk(), "workloads.Holders") + Command{"reentrant"});
  Recorder recorder{{"-p", jvm.pid_text(), "-e", "lock"}};
  recorder.wait_for_agent();
  jvm.send_line("go");
  jvm.wait_for_output("done");
  recorder.stop();
  const Stacks waits = recorder.weights({"--follow"});
  EXPECT_SHARE(waits.with_in_order({"[waits for holder-*]", "[at the wake-up]", "*Holders.takeTurn",
                                    "*ReentrantLock.unlock"}),
               waits, 70);
  EXPECT_THAT(findings_of(recorder.file()).at("contention").at("evidence").get<std::string>(),
              HasSubstr("held by workloads.Holders.takeTurn"));
}

TEST_F(Waker, APipeLeadsToItsWriterAndATimerToNoBystander) {
  const std::string script =
      "timeout 5 chrt --rr 1 sh -c 'while :; do :; done' & perl -e '$| = 1; for (1..30) { "
      "select(undef, undef, undef, 0.02); print 1 }' | cat; kill $!; wait";
  Recorder recorder{Command{"-e", "wall", "--"} + on_one_cpu() + in_real_time(2) +
                    Command{"sh", "-c", script}};
  recorder.wait();
  const Stacks waits = recorder.weights({"--follow", "--where", "state=sleeping"});
  EXPECT_SHARE(waits.rooted_at("cat").with_in_order({"[waits for perl]", "*select*", "[timer]"}),
               waits.rooted_at("cat"), 70);
  const Stacks sleeps = waits.rooted_at("perl").with("*select*");
  EXPECT_SHARE(sleeps.with_leaf("[timer]"), sleeps, 100);
  EXPECT_EQ(sleeps.with("[waits for *").total(), 0) << sleeps;
}

}  // namespace
}  // namespace jvmbpf::test
