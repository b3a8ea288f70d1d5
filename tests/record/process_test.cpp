#include <gmock/gmock.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "tests/support/child.h"
#include "tests/support/temp_dir.h"
#include "userspace/system/cgroups.h"
#include "userspace/system/kernel_support.h"
#include "userspace/system/perf_event.h"
#include "userspace/tracker/process_table.h"

namespace jvmbpf {
namespace {

MappedRange file_range(std::uint64_t start, std::uint64_t end, const std::string& path) {
  return {VirtAddr{start}, VirtAddr{end}, FileOffset{0}, std::hash<std::string>{}(path), path};
}

std::string path_at(AddressSpace& space, std::uint64_t address, Nanos time) {
  const Mapping* mapping = space.find(VirtAddr{address}, time);
  return mapping != nullptr ? mapping->path : "nothing";
}

TEST(AddressSpace, GivesTheCodeThatLayThereAtTheSamplesTime) {
  AddressSpace space;
  EXPECT_FALSE(space.add(file_range(0x1000, 0x9000, "/old.so"), 10));
  EXPECT_TRUE(space.add(file_range(0x3000, 0x5000, "/new.so"), 20));
  EXPECT_EQ(path_at(space, 0x4000, 5), "nothing");
  EXPECT_EQ(path_at(space, 0x4000, 15), "/old.so");
  EXPECT_EQ(path_at(space, 0x4000, 25), "/new.so");
  EXPECT_EQ(space.find(VirtAddr{0x6000}, 25)->offset_of(VirtAddr{0x6000}), FileOffset{0x5000});
  space.forget_before(21);
  EXPECT_EQ(path_at(space, 0x4000, 15), "nothing");
}

TEST(AddressSpace, LetsACodeCacheGrowWithoutReplacingIt) {
  AddressSpace space;
  space.add({VirtAddr{0x1000}, VirtAddr{0x2000}}, 10);
  EXPECT_FALSE(space.add({VirtAddr{0x1000}, VirtAddr{0x3000}}, 20));
  ASSERT_EQ(space.size(), 1U);
  EXPECT_NE(space.find(VirtAddr{0x1800}, 15), nullptr);
  EXPECT_NE(space.find(VirtAddr{0x2800}, 25), nullptr);
}

TEST(AddressSpace, AChildHasWhatItsParentHadAtTheFork) {
  AddressSpace parent;
  parent.add(file_range(0x1000, 0x2000, "/first.so"), 10);
  AddressSpace older = parent.inherited(), twin = parent.inherited();
  parent.add(file_range(0x1000, 0x2000, "/second.so"), 20);
  AddressSpace younger = parent.inherited(), grandchild = older.inherited();
  twin.add(file_range(0x1000, 0x2000, "/third.so"), 30);
  EXPECT_EQ(older.size(), 1U);
  EXPECT_EQ(path_at(older, 0x1800, 40), "/first.so");
  EXPECT_EQ(path_at(grandchild, 0x1800, 40), "/first.so");
  EXPECT_EQ(path_at(younger, 0x1800, 40), "/second.so");
  EXPECT_EQ(path_at(twin, 0x1800, 40), "/third.so");
  EXPECT_EQ(path_at(twin, 0x1800, 25), "/first.so");
}

TEST(ProcessTable, FollowsForkExecAndAReusedPid) {
  using Event = SidebandEvent;
  constexpr Pid kShell{5'000'001}, kChild{5'000'002};  // Above any real pid.
  ProcessTable table;
  for (const Event& event :
       {Event{10, kShell, Event::Renamed{"sh", true}},
        Event{11, kShell, file_range(0x1000, 0x2000, "/bin/sh")},
        Event{20, kChild, Event::Forked{kShell}}, Event{30, kChild, Event::Renamed{"cc1", true}},
        Event{31, kChild, file_range(0x1000, 0x2000, "/bin/cc1")},
        Event{40, kChild, Event::Exited{}}, Event{50, kChild, Event::Forked{kShell}}}) {
    table.apply(event);
  }
  EXPECT_EQ(path_at(table.image_at(kChild, 25, 1).space, 0x1800, 25), "/bin/sh");
  EXPECT_EQ(path_at(table.image_at(kChild, 35, 2).space, 0x1800, 35), "/bin/cc1");
  EXPECT_EQ(table.image_at(kChild, 41, 0).name, "cc1");
  EXPECT_EQ(table.image_at(kChild, 55, 3).name, "sh");
  // Another identity with no event before it: the event was lost, so nothing carries over.
  EXPECT_FALSE(table.image_at(kChild, 60, 4).mappings_known);
}

std::optional<std::string> name_given_comm(const std::string& comm) {
  const test::Child child =
      test::start_ready({"bash", "-c", "printf %s \"$0\" >/proc/$$/comm; echo ready; read", comm});
  return read_program_name(child.pid());
}

TEST(Procfs, NamesAKernelWorkerWithoutItsLastQueue) {
  EXPECT_EQ(name_given_comm("kworker/0:1-xfs"), "kworker/0:1");
  EXPECT_EQ(name_given_comm("kworker/u8:0+wg"), "kworker/u8:0");
  EXPECT_EQ(name_given_comm("kworker/R-netns"), "kworker/R-netns");  // It serves only that one.
  EXPECT_EQ(name_given_comm("my:own-program"), "my:own-program");
}

TEST(Procfs, ReadsOnlyExecutableMappings) {
  const auto ranges = parse_executable_maps(
      "1000-2000 r--p 00000000 fe:00 12    /bin/a\n"
      "2000-3000 r-xp 00001000 fe:00 12    /opt/my app/a (deleted)\n"
      "7000-8000 rwxp 00000000 00:00 0 \n");
  ASSERT_EQ(ranges.size(), 2U);
  EXPECT_EQ(ranges[0].path, "/opt/my app/a");
  EXPECT_EQ(ranges[0].offset, FileOffset{0x1000});
  EXPECT_EQ(ranges[1].inode, 0U);
  EXPECT_EQ(ranges[1].end, VirtAddr{0x8000});
}

TEST(Cgroups, FindsDirectoriesInAHybridLayout) {
  const auto own = parse_memberships("3:cpu,cpuacct:/a:b\n1:name=systemd:/s\n0::/\n");
  const auto mounts = CgroupMounts::parse(
      "1 0 0:1 / /cg/cpu\\040x rw shared:1 - cgroup cgroup rw,cpu,cpuacct\n"
      "2 0 0:2 /pod /cg/unified rw - cgroup2 cgroup2 rw\n",
      own);
  EXPECT_EQ(mounts.controller_directory("cpu", own), "/cg/cpu x/a:b");
  EXPECT_EQ(mounts.directory_of(0, "/pod/app"), "/cg/unified/app");
  EXPECT_EQ(mounts.directory_of(0, "/pods"), std::nullopt);
  EXPECT_EQ(cgroup_label(own, 0), "/a:b");
  EXPECT_EQ(cgroup_label(own, 1), "/s");
}

TEST(KernelSupport, JudgesTheUpstreamVersion) {
  EXPECT_EQ(upstream_version("6.1.0-18-amd64", "#1 SMP Debian 6.1.76-1 (2024-02-01)", ""),
            KernelVersion(6, 1, 76));
  EXPECT_EQ(
      upstream_version("6.2.0-39-generic", "#40-Ubuntu", "Ubuntu 6.2.0-39.40-generic 6.2.16\n"),
      KernelVersion(6, 2, 16));
}

TEST(Procfs, AKilledProcessIsEndingBeforeItsMemoryGoes) {
  test::Child child{{"sh", "-c", "echo ready; read line"}};
  child.wait_for_output("ready");
  EXPECT_FALSE(is_ending(child.pid()));
  const auto pid = static_cast<pid_t>(raw(child.pid()));
  ASSERT_EQ(::ptrace(PTRACE_SEIZE, pid, 0, PTRACE_O_TRACEEXIT), 0);
  child.signal(SIGKILL);
  ASSERT_EQ(::waitpid(pid, nullptr, 0), pid);
  EXPECT_FALSE(read_command_line(child.pid()).empty());
  EXPECT_TRUE(is_ending(child.pid()));
  ::ptrace(PTRACE_DETACH, pid, 0, 0);
  child.wait();
  EXPECT_TRUE(is_ending(child.pid()));
}

TEST(PerfEvent, SendsARawCodeToThePmuOfEachCore) {
  const test::TempDir devices;
  perf_event_attr code{};
  code.type = PERF_TYPE_RAW;
  EXPECT_EQ(for_pmu_of(9, code, devices.path()).type, PERF_TYPE_RAW);
  devices.write("cpu_core/cpus", "0-7\n");
  devices.write("cpu_core/type", "4\n");
  devices.write("cpu_atom/cpus", "8-15\n");
  devices.write("cpu_atom/type", "10\n");
  EXPECT_EQ(for_pmu_of(7, code, devices.path()).type, 4);
  EXPECT_EQ(for_pmu_of(9, code, devices.path()).type, 10);
  code.type = PERF_TYPE_SOFTWARE;
  EXPECT_EQ(for_pmu_of(9, code, devices.path()).type, PERF_TYPE_SOFTWARE);
}

TEST(PerfEvent, ReadsACpuListWithGaps) {
  EXPECT_THAT(parse_cpu_list("0-2,8,10-11\n"), ::testing::ElementsAre(0, 1, 2, 8, 10, 11));
}

}  // namespace
}  // namespace jvmbpf
