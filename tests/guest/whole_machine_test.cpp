// What only a machine of our own can show, under the oldest kernel that the project tests.

#include <gmock/gmock.h>

#include "base/file.h"
#include "tests/guest/guest_checks.h"
#include "tests/report/findings_of.h"
#include "tests/support/guest.h"
#include "tests/support/jdk.h"
#include "tests/support/must.h"
#include "tests/support/recorder.h"

namespace jvmbpf::test {
namespace {

using ::testing::HasSubstr;

// On emulated CPUs the first unwind tables take seconds, in which stack copies overflow the ring.
Stacks once_under_way(const std::string& file) {
  return stacks_of(file, {"--by", "process", "--from", "-3"});
}

void expect_no_samples_of_a_halted_cpu(const std::string& file) {
  const Stacks idle_task = by_process(file).rooted_at("[interrupts]");
  const double ticks_of_one_cpu = 99 * facts_of(file).duration_s;
  EXPECT_LT(idle_task.total(), ticks_of_one_cpu / 4) << idle_task;
  EXPECT_EQ(idle_task.with_leaf("*halt*").total(), 0) << idle_task;
}

void expect_samples_of_a_cpu_that_came_back(const std::string& file) {
  const Stacks spinning = by_process(file).with_chain({"main", "run_spin", "middle", "leaf"});
  EXPECT_GE(spinning.total(), 20);
  EXPECT_THAT(facts_of(file).json, HasSubstr("a CPU came online"));
}

void expect_kernel_threads_and_interrupts(const std::string& file) {
  const Stacks stacks = by_process(file);
  expect_a_kernel_thread(stacks);
  const Stacks interrupts = stacks.rooted_at("[interrupts]");
  const Stacks receiving = interrupts.with_in_order({"do_idle", "*call_function*", "*softirq*"});
  EXPECT_GT(receiving.total(), 0) << interrupts;
}

void expect_a_finding_of_a_slow_clock(const std::string& file) {
  const nlohmann::json findings = findings_of(file);
  ASSERT_TRUE(findings.contains("clock-source")) << by_process(file);
  EXPECT_THAT(findings["clock-source"]["evidence"].get<std::string>(), HasSubstr("is hpet"));
  EXPECT_GT(json_report(file, findings["clock-source"]["view"])["samples"], 20);
}

void expect_both_java_workloads(const Stacks& stacks) {
  expect_java_stacks(stacks);
  const Stacks jvm = stacks.rooted_at("workloads.Main");
  EXPECT_GT(jvm.with_chain({"*Split.step", "*Split.seventy"}).total(), 0) << jvm;
  EXPECT_GT(jvm.with_in_order({"*Inflate.step", "*Inflater.inflate", "inflate"}).total(), 0) << jvm;
}

void expect_only_the_cgroup(const std::string& file) {
  expect_both_java_workloads(once_under_way(file));
  const RecordingFacts facts = facts_of(file);
  ASSERT_EQ(facts.processes.size(), 1) << facts.json;
  EXPECT_EQ(facts.processes[0].cgroup, "/shop/jvm");
}

// One test, since a boot is dear. whole_machine.sh says what runs during each recording.
TEST(Guest, RecordsAWholeMachine) {
  REQUIRE_GUEST();
  const TempDir results;
  const Outcome guest = run_in_guest({source_path("tests/guest/whole_machine.sh"), results.path(),
                                      jvmbpf_program(), workloads_dir(), default_jdk().java()},
                                     results);
  ASSERT_EQ(guest.status, 0) << guest;

  EXPECT_THAT(must(read_file(results / "refusal")), testing::HasSubstr("that takes CAP_SYS_ADMIN"));
  expect_no_samples_of_a_halted_cpu(results / "quiet.data");
  expect_samples_of_a_cpu_that_came_back(results / "replugged.data");
  expect_kernel_threads_and_interrupts(results / "kernel.data");
  expect_a_finding_of_a_slow_clock(results / "slow_clock.data");
  const Stacks busy = once_under_way(results / "busy.data");
  expect_both_java_workloads(busy);
  expect_native_stacks(busy);
  expect_only_the_cgroup(results / "cgroup.data");
}

// The workloads stop by their own CPU clocks. A real clock would count the host's pauses in those.
TEST(Guest, TimesStayRightUnderTheKernelsLimitOnTheSampleRate) {
  REQUIRE_GUEST();
  const TempDir results;
  const Outcome guest = run_in_guest(
      {"--clock", "instructions", "--cpus", "1", source_path("tests/guest/sample_rate_limit.sh"),
       results.path(), jvmbpf_program(), workloads_dir(), default_jdk().java()},
      results);
  ASSERT_EQ(guest.status, 0) << guest;
  const std::string file = results / "limited.data";
  const Stacks periods = Stacks::parse(run_jvmbpf({"report", "-f", "folded", file}).out);
  EXPECT_NEAR(periods.with("run_spin").total(), 999, 100) << periods;
  EXPECT_NEAR(periods.with("descend").total(), 2 * 999, 200) << periods;
  EXPECT_THAT(facts_of(file).json,
              testing::AllOf(HasSubstr("lowered to 240 Hz"), HasSubstr("lowered to 100 Hz")));
}

}  // namespace
}  // namespace jvmbpf::test
