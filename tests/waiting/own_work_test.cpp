#include <gtest/gtest.h>

#include "tests/support/recorder.h"
#include "tests/support/skip.h"
#include "tests/support/workloads.h"

namespace jvmbpf::test {
namespace {

Stacks weights_by_state(const Recorder& recorder, const std::string& event) {
  return Stacks::parse(output_of(
      {jvmbpf_program(), "report", recorder.file(), "-f", "folded", "-e", event, "--by", "state"}));
}

// The kernel calls these with no uprobe anywhere: for a signal, a new thread or process, a mapping
// and an exit.
Stacks outside_uprobe_upkeep(Stacks stacks) {
  for (const char* upkeep :
       {"uprobe_deny_signal", "uprobe_get_trap_addr", "uprobe_copy_process", "uprobe_*dup_mmap*",
        "uprobe_mmap", "uprobe_munmap", "uprobe_free_utask", "uprobe_clear_state"}) {
    stacks = stacks.minus(stacks.with(upkeep));
  }
  return stacks;
}

void expect_no_frame_of_ours(const Stacks& all) {
  for (const char* ours : {"jvmbpf::*", "*jvmbpf-agent*", "AsyncGetCallTrace"}) {
    EXPECT_EQ(all.with(ours).total(), 0) << all.with(ours);
  }
  const Stacks in_traps = outside_uprobe_upkeep(all).with("uprobe_*");
  EXPECT_EQ(in_traps.total(), 0) << in_traps;
}

TEST(OwnWork, NoClockKeepsStepWithTheSignalOfAnother) {
  REQUIRE_BPF();
  const Child jvm = start_ready(java_workload(default_jdk(), "recursion") + Command{"3600"});
  Recorder recorder{{"-p", jvm.pid_text(), "-e", "cpu", "-e", "wall", "-e", "cpu-clock", "-F",
                     "299", "--java", "agct"}};
  recorder.wait_for_agent();
  jvm.wait_for_cpu(2 * kSecond);
  recorder.stop();
  for (const char* event : {"cpu", "wall", "cpu-clock"}) {
    const Stacks all = weights_by_state(recorder, event);
    expect_no_frame_of_ours(all);
    const Stacks running = all.rooted_at("running");
    EXPECT_SHARE(running.with("workloads.*"), running, 75) << event;
  }
}

TEST(OwnWork, HooksAndProbesAreNotTheProgramsAndItsCallsThroughThemAre) {
  REQUIRE_BPF();
  const Child jvm = start_ready(java_workload(default_jdk(), "events") + Command{"3600"});
  Recorder recorder{{"-p", jvm.pid_text(), "-F", "999", "-e", "wall", "-e", "lock", "-e",
                     "exceptions", "-e", "alloc", "-e", "page-faults"}};
  recorder.wait_for_agent();
  jvm.wait_for_cpu(kSecond);
  recorder.stop();
  const Stacks wall = weights_by_state(recorder, "wall");
  expect_no_frame_of_ours(wall);
  EXPECT_GT(wall.rooted_at("running").with_leaf("[jvmbpf]").total(), 0);
  EXPECT_GT(wall.with_chain({"*Unsafe.park", "Unsafe_Park"}).total(), 0);
  // Its own threads sleep throughout, and the program's sleep in its hooks.
  EXPECT_LT(percent(wall.rooted_at("sleeping").with("[jvmbpf]"), wall), 1) << wall;
  expect_no_frame_of_ours(weights_by_state(recorder, "page-faults"));
}

}  // namespace
}  // namespace jvmbpf::test
