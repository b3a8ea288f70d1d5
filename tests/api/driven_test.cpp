// -agentpath and the Java API, beyond the plain case.
#include <csignal>
#include <filesystem>

#include "tests/api/own_jvm.h"

namespace jvmbpf::test {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

class Driven : public ::testing::Test {
 protected:
  [[nodiscard]] Command with_agent(const std::string& mode, const std::string& options) const {
    return unprivileged(kit_.profiled(default_jdk(), mode, 0, {kit_.agent(options)}));
  }
  Kit kit_;
};

// Zombies too.
std::string children_of(const Child& jvm) { return run({"pgrep", "-P", jvm.pid_text()}).out; }

TEST_F(Driven, DelayAndDurationEndInAReportWhileTheJvmRuns) {
  const Command flags{kit_.agent("delay=300ms,duration=1,file=" + kit_ / "run-%p.folded")};
  Child jvm = start_ready(unprivileged(java_workload(default_jdk(), "split", flags, kit_.path())));
  const std::string name = kit_ / "run-" + jvm.pid_text();
  jvm.wait_for([&] { return children_of(jvm).empty(); }, "the recorder to end and be reaped");
  EXPECT_THAT(must(read_file(name + ".folded")), HasSubstr("workloads.Split.seventy"));
  EXPECT_GE(facts_of(name + ".data").duration_s, 1);
  EXPECT_EQ(finish(jvm).status, 0);
}

TEST_F(Driven, TheJvmOutlivesItsRecorder) {
  Child jvm = start_ready(with_agent("told", "file=" + kit_.file()));
  ASSERT_EQ(::kill(std::stoi(children_of(jvm)), SIGKILL), 0);
  jvm.wait_for([&] { return children_of(jvm).empty(); }, "the recorder to be reaped");
  jvm.send_line("go");
  const Outcome outcome = jvm.wait();
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_EQ(outcome.err, "");
}

TEST_F(Driven, AKilledJvmLeavesAWholeRecording) {
  const Child jvm = start_ready(with_agent("told", "file=" + kit_.file()));
  jvm.signal(SIGKILL);
  wait_until([&] { return run_jvmbpf({"info", kit_.file()}).err.empty(); }, "the recording's end");
  EXPECT_GT(kit_.stacks().with("workloads.Profiled.warmUp").total(), 0);
}

TEST_F(Driven, AMistakeIsNamedAndTheJvmRuns) {
  const auto expect_message = [&](const std::string& options, const std::string& message) {
    const Outcome outcome =
        run({"env", "PATH=/nowhere", default_jdk().java(), kit_.agent(options), "-version"});
    EXPECT_EQ(outcome.status, 0) << outcome;
    EXPECT_THAT(outcome.err, HasSubstr(message));
    EXPECT_FALSE(exists(kit_.file()));
  };
  const std::string file = "file=" + kit_.file();
  expect_message("start," + file, "the options are file=");
  expect_message("delay=1", "file=FILE is missing");
  expect_message("file=", "no value");
  expect_message(file + ",duration=soon", "soon");
  expect_message("event=cpu,min=often," + file, "often");
  expect_message("file=/no/such/folder/out.data", "/no/such/folder");
  std::filesystem::remove(kit_ / "jvmbpf");
  expect_message(file, "jvmbpf agent --dir");
}

TEST_F(Driven, TheApiExplainsMisuseAndGoesOn) {
  const Command flags{"-Xcheck:jni", "-Djava.io.tmpdir=" + kit_.path()};
  const Outcome outcome =
      run(unprivileged(kit_.profiled(default_jdk(), "misuse", 0, flags) + Command{kit_.file()}));
  ASSERT_EQ(outcome.status, 0) << outcome;
  EXPECT_THAT(outcome.out,
              AllOf(HasSubstr("resume: call Profiler.start"), ContainsRegex("option: .*-F .*often"),
                    HasSubstr("dump: call Profiler.start"), HasSubstr("twice: jvmbpf is recording"),
                    ContainsRegex("path: .*/no/such/folder")));
  EXPECT_THAT(must(read_file(kit_.file() + ".folded")),
              AllOf(HasSubstr("Profiled.first"), Not(HasSubstr("Profiled.unseen"))));
  EXPECT_EQ(facts_of(kit_.file()).lost["span on a virtual thread or on two threads"], 1);
  EXPECT_EQ(output_of({"find", kit_.path(), "-type", "d", "-name", "jvmbpf[0-9]*"}), "");
}

TEST_F(Driven, AsRootTheApiUsesBpf) {
  REQUIRE_BPF();
  const Outcome outcome =
      run(kit_.profiled(installed_jdks().back(), "api", 0.7) + Command{kit_.file(), "-F", "2999"});
  ASSERT_EQ(outcome.status, 0) << outcome;
  const Stacks all = kit_.stacks({"--annotate"});
  EXPECT_GT(all.with("*_[k]").total(), 0) << all;
  EXPECT_EQ(all.with("workloads.Profiled.unseen*").total(), 0) << all;
  expect_spans_select_their_work(kit_.stacks({"--during", "tenth"}), kit_.stacks());
}

// Once the agent is there to take its spans.
void start_work(const Child& jvm, const std::string& pid) {
  jvm.wait_for(
      [&] {
        return run({"grep", "-qs", "jvmbpf-agent", "/proc/" + pid + "/maps"}).status == 0;
      },
      "the agent");
  jvm.send_line("go");
}

TEST_F(Driven, TheLabelsOfASpanSplitTheWaitsOfItsVirtualThread) {
  REQUIRE_BPF();
  SKIP_UNLESS(installed_jdks().back().major >= 21, "needs JDK 21 or later");
  Child jvm = start_ready(kit_.profiled(installed_jdks().back(), "virtual", 0));
  Recorder recorder{{"-p", jvm.pid_text(), "-e", "wall", "--spans"}};
  start_work(jvm, jvm.pid_text());
  recorder.wait();
  const Stacks during = recorder.weights({"--during", "visit", "--by", "label:tenant"});
  EXPECT_SHARE(during.with("workloads.Profiled.serve"), during, 90);
  EXPECT_NEAR(during.rooted_at("large").seconds(), 1.5, 0.2) << during;
  EXPECT_NEAR(during.rooted_at("small").seconds(), 0.5, 0.2) << during;
}

TEST_F(Driven, AnOutsideRecorderGetsTheSpansOfAJvmInAContainer) {
  REQUIRE_BPF();
  Child jvm = start_ready(Command{"unshare", "--pid", "--mount-proc", "--kill-child"} +
                          kit_.profiled(installed_jdks().back(), "told", 1));
  const std::string pid = std::to_string(std::stoi(children_of(jvm)));
  Recorder recorder{{"-p", pid, "-F", "499", "--spans"}};
  start_work(jvm, pid);
  recorder.wait();
  const Stacks during = recorder.stacks({"--during", "tenth"});
  EXPECT_SHARE(during.with("workloads.Split.ten"), during, 90);
}

}  // namespace
}  // namespace jvmbpf::test
