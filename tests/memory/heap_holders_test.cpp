#include <gmock/gmock.h>

#include <csignal>

#include "base/file.h"
#include "tests/e2e/full_run.h"
#include "tests/report/findings_of.h"
#include "tests/support/agent_view.h"
#include "tests/support/must.h"
#include "tests/support/recorder.h"
#include "tests/support/skip.h"
#include "tests/support/workloads.h"

namespace jvmbpf::test {
namespace {

using ::testing::HasSubstr;

Child start_hoards(const Jdk& jdk, const Command& flags) {
  return start_ready(
      java_main(jdk, "workloads.Hoards", flags + Command{"-Xms900m", "-Xmx900m", "-Xmn32m"}) +
      Command{is_full_run() ? "20000000" : "2000000"});
}

Recorder record_hoarding(const Jdk& jdk, const Command& flags, const std::string& options = "") {
  const Child jvm = start_hoards(jdk, flags);
  Recorder recorder{{"-p", jvm.pid_text(), "-e", "live,every=64k,holders" + options}};
  recorder.wait_for_agent();
  jvm.send_line("go");
  jvm.wait_for_output("hoarded");
  recorder.stop();
  return recorder;
}

void expect_each_hoards_holder(const Recorder& recorder) {
  const Stacks all = recorder.weights({"--by", "holder"});
  const auto expect_holder = [&](const std::string& method, const std::string& type,
                                 const Patterns& path) {
    const Stacks its = all.with("workloads.Hoards." + method).with_leaf(type);
    EXPECT_SHARE(its.with_chain(path), its, 90);
  };
  expect_holder("inMap", "long[]", {"static workloads.Hoards.ENTRIES", "HashMap", "long[]"});
  expect_holder("inThreadLocal", "int[]", {"thread main", "ThreadLocal", "ArrayList", "int[]"});
  expect_holder("asListener", "byte[]",
                {"static workloads.Hoards.BUS", "workloads.Hoards$Bus", "ArrayList",
                 "workloads.Hoards$Listener", "byte[]"});
  expect_holder("inChain", "short[]", {"static workloads.Hoards.CHAIN", "LinkedList", "short[]"});
  const Stacks on_stack = all.with("workloads.Hoards.inVariable");
  EXPECT_SHARE(on_stack.rooted_at("[holder unknown]"), on_stack, 100);
  EXPECT_THAT(recorder.facts().json, HasSubstr("holders were found for"));
  EXPECT_THAT(findings_of(recorder.file(), "--include inMap")
                  .at("heap-holder")
                  .at("title")
                  .get<std::string>(),
              ::testing::StartsWith("static workloads.Hoards.ENTRIES holds"));
}

class HeapHolders : public JdkTest {};

TEST_P(HeapHolders, AreFoundWhileYoungCollectionsRun) {
  REQUIRE_BPF();
  const std::vector<Command> settings{
      {"-XX:+UseG1GC"},
      {"-XX:+UseParallelGC"},
      {"-XX:+UseSerialGC"},
      {"-XX:+UseG1GC",
       GetParam().major >= 25 ? "-XX:+UseCompactObjectHeaders" : "-XX:-UseCompressedOops"}};
  const std::map<int, std::size_t> in_short_run{{11, 1}, {17, 0}, {21, 2}};
  for (std::size_t i = 0; i < settings.size(); ++i) {
    if (!is_full_run() &&
        i != (in_short_run.contains(GetParam().major) ? in_short_run.at(GetParam().major) : 3))
      continue;
    SCOPED_TRACE(settings[i].back());
    expect_each_hoards_holder(record_hoarding(GetParam(), settings[i]));
  }
}

ON_EVERY_JDK(HeapHolders, 11);

// Each collects and moves objects all the time, so that a pause falls into any of its phases.
const Command kBusyShenandoah{"-XX:+UseShenandoahGC", "-XX:+UnlockDiagnosticVMOptions",
                              "-XX:ShenandoahGCHeuristics=aggressive"};
const Command kBusyZgc{"-XX:+UseZGC", "-XX:ZCollectionInterval=0.01", "-XX:ZFragmentationLimit=1"};

class PausedHolders : public JdkTest {};

TEST_P(PausedHolders, AreFoundUnderCollectorsThatMoveAnyObject) {
  REQUIRE_BPF();
  constexpr int kOnlyGenerationalZgc = 24;
  for (const Command& flags : {kBusyShenandoah, kBusyZgc}) {
    if (flags == kBusyZgc && GetParam().major >= kOnlyGenerationalZgc) continue;
    SCOPED_TRACE(flags.front());
    const Recorder recorder = record_hoarding(GetParam(), flags, ",pause=60s");
    expect_each_hoards_holder(recorder);
    EXPECT_THAT(recorder.facts().json, HasSubstr("which was paused for"));
    EXPECT_FALSE(findings_of(recorder.file()).contains("heap-dumps"));
  }
}

ON_ONE_JDK_BUT_IN_A_FULL_RUN(PausedHolders, 17);

TEST(HeapPause, NeedsHoldersAndALimit) {
  const auto refusal_of = [](const char* event) {
    return run_jvmbpf({"record", "-e", event, "true"}).err;
  };
  EXPECT_THAT(refusal_of("live,pause=1s"), HasSubstr("use -e live,holders,pause=5s"));
  EXPECT_THAT(refusal_of("live,holders,pause=5m"), HasSubstr("at most 60s"));
}

TEST(HeapPause, HappensOnlyWhenAskedFor) {
  REQUIRE_BPF();
  const TempDir folder;
  const Recorder recorder = record_hoarding(
      default_jdk(), kBusyShenandoah + Command{"-Xlog:safepoint:" + folder / "log"});
  const Stacks all = recorder.weights({"--by", "holder"});
  EXPECT_SHARE(all.rooted_at("[holder unknown]"), all, 100);
  EXPECT_THAT(recorder.facts().json, HasSubstr("pause=5s allows that"));
  EXPECT_THAT(must(read_file(folder / "log")),
              ::testing::AllOf(HasSubstr("Shenandoah"), ::testing::Not(HasSubstr("HeapWalk"))));
}

TEST(HeapPause, EndsWhenTheRecorderIsKilled) {
  REQUIRE_BPF();
  const TempDir folder;
  const Child jvm =
      start_hoards(default_jdk(), kBusyShenandoah + Command{"-Xlog:safepoint:" + folder / "log"});
  Recorder recorder{{"-p", jvm.pid_text(), "-e", "live,every=64k,holders,pause=60s"}};
  recorder.wait_for_agent();
  jvm.send_line("go");
  jvm.wait_for_output("hoarded");
  recorder.child().signal(SIGINT);
  for (ChannelView agent; !agent.is_paused; agent = view_channel(jvm.pid()))
    ASSERT_EQ(agent.pause_length, 0);
  recorder.child().signal(SIGKILL);
  wait_for_agent(jvm, channel::State::kOff);
  EXPECT_THAT(view_channel(jvm.pid()).pause_length,
              ::testing::AllOf(::testing::Gt(0), ::testing::Lt(30 * kSecond)));
  EXPECT_THAT(must(read_file(folder / "log")), HasSubstr("HeapWalk"));
}

}  // namespace
}  // namespace jvmbpf::test
