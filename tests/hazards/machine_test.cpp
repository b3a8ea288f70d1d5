// Hazards of kernels, binaries and containers.
#include <gmock/gmock.h>

#include <csignal>
#include <filesystem>

#include "tests/hazards/linked_agent.h"
#include "tests/support/agent_view.h"
#include "tests/support/cgroup.h"
#include "tests/support/namespaces.h"
#include "tests/support/recorder.h"
#include "tests/support/skip.h"
#include "tests/support/workloads.h"

namespace jvmbpf::test {
namespace {

// Their faults show only on some kernels, where a test would hang the machine.
TEST(MachineHazard, NoSourceUsesTheRefreshIoctlStackIdsOrReturnProbes) {
  const Outcome found = run({"grep", "-rnE", "IOC_REFRESH|bpf_get_stackid|retprobe *=|\"uretprobe",
                             source_path("bpf"), source_path("userspace")});
  EXPECT_EQ(found.status, 1) << found;
}

TEST(MachineHazard, ATracepointNeedsNoMountedTracefsAndLeavesNone) {
  REQUIRE_BPF();
  IN_OWN_NAMESPACES();
  run({"umount", "--all", "--lazy", "--types", "tracefs,debugfs"});
  const std::string mounts = output_of({"cat", "/proc/self/mounts"});
  ASSERT_THAT(mounts, ::testing::Not(::testing::HasSubstr("tracefs")));
  Recorder recorder{{"-e", "syscalls:sys_enter_umask", "--", "sh", "-c", "umask 22"}};
  recorder.wait();
  EXPECT_GT(recorder.stacks().total(), 0);
  EXPECT_EQ(output_of({"cat", "/proc/self/mounts"}), mounts);
}

TEST(MachineHazard, AStackPastTheLimitIsMarkedAndKeepsItsTop) {
  REQUIRE_BPF();
  const Child deep = start_ready(native_workload("deep"));
  const Stacks all =
      record_cpu_time(deep, kSecond / 4, {"-F", "999", "--max-depth", "100"}).stacks();
  const Stacks in_leaf = all.with_chain({"descend", "leaf"});
  EXPECT_SHARE(in_leaf.with("[cut: too deep]"), in_leaf, 100);
  EXPECT_EQ(in_leaf.with("main").total(), 0);
}

TEST(MachineHazard, AJvmWhoseLibraryWasReplacedKeepsItsNamesAndTakesTheAgent) {
  REQUIRE_BPF();
  const TempDir folder;
  const Jdk& jdk = default_jdk();
  const std::string library = folder / "libjvm.so";
  std::filesystem::copy(jdk.home + "/lib/server/libjvm.so", library);
  Child jvm = start_ready(substituting(jdk.home + "/lib/server", folder.path()) +
                          java_workload(jdk, "split"));
  std::filesystem::remove(library);
  std::filesystem::copy(workloads_dir() + "/libplugin.so", library);

  Recorder recorder{{"-p", jvm.pid_text(), "-F", "999", "-e", "cpu", "-e", "exceptions"}};
  wait_for_agent(jvm, channel::State::kOn);
  EXPECT_NE(view_channel(jvm.pid()).granted & channel::kExceptions, 0U);
  jvm.wait_for_cpu(kSecond / 4);
  recorder.stop();
  const Stacks thread = recorder.stacks({"--by", "thread"}).rooted_at("split");
  EXPECT_SHARE(thread.complete().with("workloads.Split.step"), thread, 90);
  EXPECT_EQ(finish(jvm).status, 0);
}

// There the recorder's own group is "/", and paths from outside mean nothing.
TEST(MachineHazard, InAPrivateCgroupNamespaceAFilterIsRightOrAnError) {
  REQUIRE_BPF();
  SKIP_UNLESS(!cgroup_mount(CgroupVersion::kV2).empty(), "cgroup v2 isn't mounted");
  const TempCgroup group{CgroupVersion::kV2};
  const TempDir folder;
  const Child wanted = start_ready(group.inside(native_workload("spin"), "wanted"));
  const Child other = start_ready(group.inside(native_workload("spin"), "other"));
  const auto record = [&](const std::string& path) {
    return Child{group.inside(
        {"unshare", "--cgroup", "--mount", "sh", "-c",
         R"(umount -R /sys/fs/cgroup && mount -t cgroup2 none /sys/fs/cgroup && exec "$@")", "sh",
         jvmbpf_program(), "record", "-F", "999", "-o", folder / "out.data", "--cgroup", path})};
  };
  const Outcome refused = record("/elsewhere/wanted").wait();
  EXPECT_EQ(refused.status, 1);
  EXPECT_THAT(refused.err, ::testing::HasSubstr("no cgroup"));

  Child recorder = record("/wanted");
  recorder.wait_for([&] { return exists(folder / "out.data"); }, "sampling");
  wanted.wait_for_cpu(kSecond / 5);
  recorder.signal(SIGINT);
  EXPECT_EQ(recorder.wait().status, 0);
  const Stacks all = stacks_of(folder / "out.data", {"--by", "pid"});
  EXPECT_SHARE(all.rooted_at(wanted.pid_text()), all, 100);
}

}  // namespace
}  // namespace jvmbpf::test
