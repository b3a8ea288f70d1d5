// Each rule on a real workload that should trigger it, and on one that shouldn't. A slow clock
// needs a machine of its own, so that half is in tests/guest.

#include "tests/e2e/live.h"
#include "tests/report/findings_of.h"
#include "tests/support/cgroup.h"

namespace jvmbpf::test {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using Findings = LiveTest;

Recorder record_java(const std::string& workload, const Command& flags = {}) {
  const Child jvm = start_ready(java_workload(default_jdk(), workload, flags));
  return record_cpu_time(jvm, kSecond, {"-F", "499"});
}

// The finding is in the text report too. Gives the report of the stacks that it points to.
nlohmann::json stacks_behind(const Recorder& recorder, const std::string& rule) {
  const nlohmann::json findings = findings_of(recorder.file());
  const std::string text = run_jvmbpf({"report", recorder.file()}).out;
  if (!findings.contains(rule)) throw std::runtime_error("no finding " + rule + " in\n" + text);
  const std::string view = findings[rule]["view"];
  EXPECT_THAT(text, AllOf(::testing::StartsWith("Findings\n"), HasSubstr(view),
                          HasSubstr(findings[rule]["title"].get<std::string>())));
  return json_report(recorder.file(), view);
}

std::string hottest_of(const nlohmann::json& report) {
  return report.at("functions").at(0).at("name");
}

TEST_F(Findings, ACompiledLoopHasNoneOfTheJvmsFaults) {
  const Recorder recorder = record_java("split");
  ASSERT_GT(recorder.facts().samples, 400);
  nlohmann::json findings = findings_of(recorder.file());
  findings.erase("pinned-thread");  // It is one, on an idle machine.
  findings.erase("throttled");      // The tests' own cgroup may be.
  EXPECT_TRUE(findings.empty()) << findings;
}

TEST_F(Findings, ASmallHeapStopsTheProgramOften) {
  const Child jvm =
      start_ready(java_workload(default_jdk(), "allocate", {"-Xmx48m", "-XX:+UseG1GC"}));
  const Recorder recorder = record_cpu_time(jvm, 3 * kSecond, {});
  const nlohmann::json findings = findings_of(recorder.file());
  ASSERT_TRUE(findings.contains("pauses")) << findings;
  EXPECT_THAT(findings["pauses"]["evidence"].get<std::string>(), HasSubstr("GC pauses took"));
}

TEST_F(Findings, AJvmThatStartsIsSeenToWarmUp) {
  Recorder recorder{Command{"-F", "499", "--"} +
                    java_workload(default_jdk(), "dispatch,socket,split")};
  const TempDir folder;
  const std::string so_far = folder / "so-far.data";
  nlohmann::json findings;
  recorder.child().wait_for(
      [&] {
        ::usleep(300'000);
        output_of({"cp", recorder.file(), so_far});
        findings = findings_of(so_far);
        return findings.contains("warm-up");
      },
      "warming up");
  recorder.child().send_line("stop");
  recorder.wait();
  EXPECT_THAT(findings["warm-up"]["advice"].get<std::string>(), HasSubstr("--from "));
  EXPECT_FALSE(findings_of(so_far, "--from -2").contains("warm-up"));
}

TEST_F(Findings, ASmallHeapKeepsTheCollectorBusy) {
  const auto stacks = stacks_behind(record_java("allocate", {"-Xmx48m", "-XX:+UseG1GC"}), "gc");
  EXPECT_GT(stacks["processes"][0]["gc"].get<double>(), 0.9 * stacks["total"].get<double>());
}

// Its work is done by the VM thread, which has other jobs too.
TEST_F(Findings, TheSerialCollectorCountsToo) {
  const auto stacks = stacks_behind(record_java("allocate", {"-Xmx48m", "-XX:+UseSerialGC"}), "gc");
  EXPECT_GT(stacks["samples"], 75);
}

TEST_F(Findings, AYoungLargeProgramKeepsTheCompilerBusy) {
  const auto stacks = stacks_behind(record_java("javac"), "compiler");
  EXPECT_EQ(stacks["total"], stacks["processes"][0]["compiler"]);
}

TEST_F(Findings, AMethodThatIsNeverCompiledIsNamed) {
  const Recorder recorder = record_java(
      "split", {"-XX:CompileCommand=quiet", "-XX:CompileCommand=exclude,workloads.Split::twenty"});
  EXPECT_EQ(hottest_of(stacks_behind(recorder, "interpreter")), "workloads.Split.twenty");
}

TEST_F(Findings, ExceptionsFromDeepStacksSpendTheirTimeOnTraces) {
  const Recorder recorder = record_java("traces");
  const auto stacks = stacks_behind(recorder, "stack-traces");
  EXPECT_GT(stacks["samples"], recorder.facts().samples / 3);
}

TEST_F(Findings, ExceptionsWithoutTracesDoNot) {
  const Recorder recorder = record_java("traces", {"-XX:-StackTraceInThrowable", "-Ddepth=1900"});
  ASSERT_GT(recorder.stacks().with("workloads.Traces.descend").total(), 200);
  EXPECT_FALSE(findings_of(recorder.file()).contains("stack-traces"));
}

TEST_F(Findings, AFastClockIsNoFaultHoweverOftenItIsRead) {
  const Recorder recorder =
      record_cpu_time(start_ready(native_workload("vdso")), kSecond / 2, {"-F", "499"});
  ASSERT_GT(recorder.stacks().with("*clock_gettime").total(), 100);
  ASSERT_EQ(recorder.stacks().with("read_hpet").total(), 0) << "this machine's clock is slow";
  EXPECT_FALSE(findings_of(recorder.file()).contains("clock-source"));
}

TEST_F(Findings, ALoopUnderACpuLimitIsThrottledAndNotPinned) {
  const bool v1 = !cgroup_mount(CgroupVersion::kV1).empty();
  const TempCgroup cgroup{v1 ? CgroupVersion::kV1 : CgroupVersion::kV2};
  const std::string limit = cgroup.directory() + (v1 ? "/cpu.cfs_quota_us" : "/cpu.max");
  SKIP_UNLESS(exists(limit), "needs the cpu controller of cgroups");
  write_file(limit, "5000");  // Of each 100 ms.
  const Child loop = start_ready(cgroup.inside(native_workload("spin")));
  const Recorder recorder = record_cpu_time(loop, 200 * kMillisecond);
  EXPECT_EQ(hottest_of(stacks_behind(recorder, "throttled")), "leaf");
  EXPECT_FALSE(findings_of(recorder.file()).contains("pinned-thread"));
}

TEST_F(Findings, ALoopWithACoreToItselfIsPinnedAndNotThrottled) {
  const TempCgroup cgroup{cgroup_mount(CgroupVersion::kV1).empty() ? CgroupVersion::kV2
                                                                   : CgroupVersion::kV1};
  // The most that each version allows, so that other tests take next to nothing of its core.
  for (const auto& [file, most] : {std::pair{"/cpu.shares", "262144"}, {"/cpu.weight", "10000"}}) {
    if (exists(cgroup.directory() + file)) write_file(cgroup.directory() + file, most);
  }
  const Child loop =
      start_ready(cgroup.inside(Command{"nice", "-n", "-20"} + native_workload("spin")));
  const Recorder recorder = record_cpu_time(loop, 3 * kSecond, {"-F", "499"});
  EXPECT_EQ(hottest_of(stacks_behind(recorder, "pinned-thread")), "leaf");
  EXPECT_FALSE(findings_of(recorder.file()).contains("throttled"));
}

}  // namespace
}  // namespace jvmbpf::test
