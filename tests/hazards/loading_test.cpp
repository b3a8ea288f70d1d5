// Hazards of getting the agent into a JVM. docs/internals/safety.md says where others are tested.
#include "tests/hazards/linked_agent.h"
#include "tests/support/recorder.h"
#include "tests/support/skip.h"
#include "userspace/runtimes/hotspot/agent/agent_channel.h"
#include "userspace/runtimes/hotspot/attach/library.h"

namespace jvmbpf::test {
namespace {

using ::testing::HasSubstr;

TEST(LoadingHazard, ARefusalWithStatusZeroIsNotTakenForSuccess) {
  const auto jdks = installed_jdks(21);
  SKIP_UNLESS(!jdks.empty(), "needs JDK 21 or later");
  for (const Jdk& jdk : jdks) {
    Child jvm = start_idle_jvm(jdk, {"-XX:-EnableDynamicAgentLoading"});
    AgentLink link{jvm.pid(), {}};
    EXPECT_THAT(await_agent(link), HasSubstr("Dynamic agent loading is not enabled")) << jdk;
    expect_silent_exit(jvm);
  }
}

TEST(LoadingHazard, ANewAgentFileLeavesTheMappedOneAlone) {
  const TempDir folder;
  const std::string path = must(install_agent(folder.path()));
  Child jvm = start_idle_jvm(default_jdk(), {"-agentpath:" + path});
  must(install_agent(folder.path()));
  EXPECT_THAT(must(read_file(proc_path(jvm.pid(), "maps"))), HasSubstr(path + " (deleted)"));
  AgentLink link{jvm.pid(), {.may_load = false}};
  EXPECT_EQ(await_agent(link), "on");
  expect_silent_exit(jvm);
}

// As when a whole cgroup is killed, with the process that was attaching.
TEST(LoadingHazard, FilesOfAnAttachThatWasCutShortAreSwept) {
  REQUIRE_ROOT();
  const char* litter =
      "mount --bind \"$0\" /mnt && mount -t tmpfs none /tmp && "
      "touch /tmp/.jvmbpf-agent-in-use.so && "
      "touch -d '1 hour ago' /tmp/.jvmbpf-agent-old.so /tmp/.attach_pid$$ /tmp/other && "
      "exec \"$@\"";
  Child jvm = start_idle_jvm(default_jdk(), {"-XX:-UsePerfData"},
                             {"unshare", "--mount", "sh", "-c", litter, workloads_dir()}, "/mnt");
  AgentLink link{jvm.pid(), {}};
  EXPECT_EQ(await_agent(link), "on");
  EXPECT_EQ(output_of({"env", "LC_ALL=C", "ls", "-A", proc_path(jvm.pid(), "root/tmp")}),
            ".java_pid" + jvm.pid_text() + "\n.jvmbpf-agent-in-use.so\nother\n");
  expect_silent_exit(jvm);
}

TEST(LoadingHazard, TheWalkOverClassesIsLeftToTheAgentsOwnThread) {
  const Command flags{"-XX:+IgnoreUnrecognizedVMOptions", "-XX:+EnableDynamicAgentLoading"};
  Child jvm = start_ready(java_main(default_jdk(), "workloads.Methods", flags));
  jvm.send_line("100000");
  jvm.wait_for_output("done\n");
  AgentLink link{jvm.pid(), {}};
  ASSERT_EQ(await_agent(link), "on");
  const auto cpu_time = [&](const char* thread) {
    return std::stoll(must(read_file(task_named(jvm, thread) / "schedstat")));
  };
  EXPECT_LT(cpu_time("Attach Listener"), cpu_time(channel::kName) / 2);
  expect_silent_exit(jvm);
}

TEST(LoadingHazard, AutoLoadsNothingWhereVirtualThreadsWouldSlow) {
  REQUIRE_BPF();
  SKIP_UNLESS(find_jdk(21) != nullptr, "needs JDK 21");
  Child jvm = start_ready(java_workload(*find_jdk(21), "virtual"));
  const Recorder recorder = record_cpu_time(jvm, kSecond / 2);
  EXPECT_GT(recorder.stacks().with("workloads.Virtual.descend").total(), 0);
  EXPECT_FALSE(has_agent(jvm.pid()));
  EXPECT_FALSE(exists("/tmp/.java_pid" + jvm.pid_text()));
  expect_silent_exit(jvm);
}

}  // namespace
}  // namespace jvmbpf::test
