// Recording as on a kernel whose BPF can't walk stacks.
#include <csignal>
#include <cstdlib>

#include "tests/e2e/live.h"
#include "tests/e2e/right_stacks.h"
#include "tests/support/cgroup.h"
#include "tests/support/namespaces.h"

namespace jvmbpf::test {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

class PerfCopy : public LiveTest {
 protected:
  PerfCopy() { ::setenv("JVMBPF_PERF_COPY", "1", 1); }
  ~PerfCopy() override { ::unsetenv("JVMBPF_PERF_COPY"); }
};

TEST_F(PerfCopy, FollowsACommandsChildrenAndSaysWhyItIsUsed) {
  const Child outsider = start_ready(native_workload("plt"));
  Recorder recorder{{"-F", "999", "--", "sh", "-c", R"("$0" spin 0.2; "$0" signal 0.2; exit)",
                     native_workload("")[0]}};
  const std::string summary = recorder.wait().err;
  const Stacks all = recorder.stacks().rooted_at("native_workload");
  EXPECT_GE(all.with("_start").with_chain(kSpinChain).total(), 100) << all;
  EXPECT_GT(all.with_in_order({"run_signal", "raise", "on_signal", "leaf"}).total(), 0) << all;
  EXPECT_SHARE(all.complete(), all, 98);
  EXPECT_EQ(all.with("run_plt").total(), 0);

  for (const std::string& text :
       {summary, run_jvmbpf({"info", recorder.file()}).out, run_jvmbpf({"doctor"}).out}) {
    EXPECT_THAT(text, AllOf(HasSubstr("stacks come from perf's copies"), HasSubstr("_PERF_COPY")));
  }
}

TEST_F(PerfCopy, WholeMachineHasJavaNativeAndKernelFrames) {
  IN_OWN_NAMESPACES();
  const std::vector<std::string> workloads{"callback", "socket", "unload"};
  const Child jvm = start_ready(java_workload(default_jdk(), "callback,socket,unload"));
  Recorder recorder{{"-a", "-F", "999"}};
  jvm.wait_for_cpu(3 * kSecond / 2);
  recorder.stop();
  for (const std::string& workload : workloads) {
    SCOPED_TRACE(workload);
    const Stacks thread = recorder.stacks({"--by", "thread"}).rooted_at(workload);
    const auto possible = [&](const FoldedStack& stack) {
      return is_possible_stack(workload, stack);
    };
    EXPECT_SHARE(thread.complete().where(possible), thread.complete(), 100);
    const Stacks walked = thread.minus(thread.with("[cut: unknown Java code]"));  // By unloading.
    EXPECT_SHARE(walked.complete(), walked, 95);
    EXPECT_GT(thread.with_in_order(working_frames(workload)).total(), 0) << thread;
  }
}

TEST_F(PerfCopy, TheAgentsAuditsAgree) {
  SKIP_UNLESS(default_jdk().major < 21, "needs a JDK into which `auto` loads the agent");
  const Child jvm = start_ready(java_workload(default_jdk(), "split"));
  Recorder recorder{{"-p", jvm.pid_text(), "-F", "499"}};
  expect_audits_agree(wait_for_audits(jvm, recorder));
  recorder.stop();
}

TEST_F(PerfCopy, CgroupShowsItsProcessesAndNoOthers) {
  for (const CgroupVersion version : {CgroupVersion::kV1, CgroupVersion::kV2}) {
    SKIP_UNLESS(!cgroup_mount(version).empty(), "a cgroup hierarchy isn't mounted");
    const TempCgroup group{version};
    const Child member = start_ready(group.inside(native_workload("spin"), "below"));
    const Child outsider = start_ready(native_workload("spin"));
    Recorder recorder{{"--cgroup", group.directory(), "-F", "999"}};
    for (const Child* busy : {&member, &outsider}) busy->wait_for_cpu(kSecond / 10);
    recorder.stop();
    const Stacks all = recorder.stacks({"--by", "pid"});
    EXPECT_SHARE(of_process(all, member).with("_start"), all, 100);
  }
}

TEST_F(PerfCopy, AStackDeeperThanTheCopyIsCut) {
  // Interpreted frames are the large ones. A signal to the agent would add kilobytes on top.
  const Child jvm = start_ready(java_workload(default_jdk(), "recursion", {"-Xint"}));
  const Stacks bottom = record_cpu_time(jvm, kSecond / 3, {"-F", "999", "--java", "outside"})
                            .stacks()
                            .with("*.Recursion.bottom");
  const Patterns many_frames(500, "workloads.Recursion.descend");
  EXPECT_SHARE(bottom.with("[cut: deeper than perf's copy]").with_chain(many_frames), bottom, 100);
}

TEST_F(PerfCopy, CountsWhatAFullBufferLoses) {
  const Child program = start_ready(native_workload("spin"));
  Recorder recorder{{"-p", program.pid_text(), "-F", "4999"}};
  recorder.child().signal(SIGSTOP);
  program.wait_for_cpu(kSecond / 2);
  recorder.child().signal(SIGCONT);
  recorder.stop();
  RecordingFacts facts = recorder.facts();
  EXPECT_GT(facts.lost["ring full"], 0) << facts.json;
  EXPECT_GE(facts.samples + facts.lost["ring full"], 2000) << facts.json;
}

}  // namespace
}  // namespace jvmbpf::test
