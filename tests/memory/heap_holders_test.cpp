#include <gmock/gmock.h>

#include "tests/e2e/full_run.h"
#include "tests/report/findings_of.h"
#include "tests/support/recorder.h"
#include "tests/support/skip.h"
#include "tests/support/workloads.h"

namespace jvmbpf::test {
namespace {

using ::testing::HasSubstr;

Recorder record_hoarding(const Jdk& jdk, const Command& flags) {
  const Child jvm = start_ready(
      java_main(jdk, "workloads.Hoards", flags + Command{"-Xms900m", "-Xmx900m", "-Xmn32m"}) +
      Command{is_full_run() ? "20000000" : "2000000"});
  Recorder recorder{{"-p", jvm.pid_text(), "-e", "live,every=64k,holders"}};
  recorder.wait_for_agent();
  jvm.send_line("go");
  jvm.wait_for_output("hoarded");
  recorder.stop();
  return recorder;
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
    const Recorder recorder = record_hoarding(GetParam(), settings[i]);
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
}

ON_EVERY_JDK(HeapHolders, 11);

TEST(HeapHoldersUnderShenandoah, AreSaidToBeUnknown) {
  REQUIRE_BPF();
  const Recorder recorder =
      record_hoarding(default_jdk(), {"-XX:+UseShenandoahGC", "-XX:+UnlockExperimentalVMOptions",
                                      "-XX:ShenandoahGuaranteedGCInterval=100"});
  const Stacks all = recorder.weights({"--by", "holder"});
  EXPECT_SHARE(all.rooted_at("[holder unknown]"), all, 100);
  EXPECT_THAT(recorder.facts().json, HasSubstr("only a pause would allow a search"));
}

}  // namespace
}  // namespace jvmbpf::test
