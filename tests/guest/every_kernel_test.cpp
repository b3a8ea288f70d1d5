// The core of jvmbpf under each kernel that tools/kernels names. That is too slow for CI.

#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <gmock/gmock.h>

#include <cstdlib>
#include <string>
#include <vector>

#include "tests/e2e/every_event.h"
#include "tests/guest/guest_checks.h"
#include "tests/support/guest.h"
#include "tests/support/jdk.h"

namespace jvmbpf::test {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

constexpr const char* kCopyNote = "stacks come from perf's copies";

std::string setting(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

// On one slow CPU, a single turn can fill a recording.
void expect_either_java_workload(const Stacks& stacks) {
  expect_java_stacks(stacks);
  const Stacks working = stacks.with("workloads.*.step");
  Stacks right = working.with_chain({"*Split.step", "*Split.*"});
  right += working.with_in_order({"*Inflate.step", "*Inflater.inflate", "inflate"});
  EXPECT_SHARE(right, working, 90);
}

// every_kernel.sh says what runs during each recording.
class EveryKernel : public ::testing::TestWithParam<std::string> {
 protected:
  [[nodiscard]] std::string file(const std::string& name) const {
    return results_ / (name + ".data");
  }

  // What a command printed and its status, on one line.
  [[nodiscard]] std::string said(const std::string& name) const {
    return output_of({"sh", "-c", R"(tr -s " \n" " " <"$0")", results_ / (name + ".txt")});
  }

  void expect_both_cpus(const std::string& name) const {
    const Stacks stacks = stacks_of(file(name), {"--by", "cpu"}).complete();
    EXPECT_GE(stacks.rooted_at("*1").with_chain({"main", "run_spin", "middle"}).total(), 20);
    EXPECT_GE(stacks.rooted_at("*0").with_chain({"main", "run_deep"}).total(), 20) << stacks;
    EXPECT_THAT(said(name), AllOf(HasSubstr("a CPU came online"), HasSubstr("status 0")));
  }

  void expect_the_whole_guest(const std::string& name) const {
    expect_either_java_workload(by_process(file(name)));
    expect_native_stacks(by_process(file(name)));
    expect_a_kernel_thread(by_process(file(name)));
    const Stacks java = stacks_of(file(name), {"--by", "container"}).with("workloads.*");
    EXPECT_SHARE(java.rooted_at("shop"), java, 100);
  }

  void expect_only_the_container(const std::string& name) const {
    expect_either_java_workload(by_process(file(name)));
    const RecordingFacts facts = facts_of(file(name));
    ASSERT_EQ(facts.processes.size(), 1) << facts.json;
    EXPECT_THAT(facts.processes[0].cgroup, HasSubstr("/libpod-"));
  }

  void expect_unnamed_kernel_frames(const std::string& name) const {
    const Stacks stacks = by_process(file(name)).rooted_at("dd");
    EXPECT_GT(stacks.complete().with_chain({"read", "[kernel]"}).total(), 0) << stacks;
    EXPECT_EQ(stacks.with("do_syscall_64").total(), 0);
    EXPECT_THAT(said(name), AllOf(HasSubstr("kptr_restrict"), HasSubstr("status 0")));
    EXPECT_THAT(said("doctor"),
                AllOf(HasSubstr("note kernel frames will have no names"), HasSubstr("status 0")));
  }

  void expect_named_kernel_frames(const std::string& name) const {
    const Stacks stacks = by_process(file(name)).rooted_at("dd");
    EXPECT_GT(stacks.complete().with_in_order({"read", "do_syscall_64"}).total(), 0) << stacks;
    EXPECT_THAT(said("doctor"), HasSubstr("kernel frames can be named"));
  }

  void expect_only_timers_in_confidentiality() const {
    for (const char* name : {"usual_locked", "locked_doctor"}) {
      EXPECT_THAT(said(name), AllOf(HasSubstr("lockdown is set to confidentiality"),
                                    HasSubstr("lockdown=integrity"), HasSubstr("status 1")));
    }
    EXPECT_THAT(said("usual_locked_jvm"),
                AllOf(HasSubstr("CPU timers"), HasSubstr("lockdown=integrity")));
    EXPECT_GE(by_process(file("usual_locked_jvm")).with("workloads.*.step").total(), 10);
  }

  TempDir results_;
};

TEST_P(EveryKernel, Records) {
  REQUIRE_GUEST();
  const Command ways{"usual", "copied"};
  const std::string podman = setting("JVMBPF_PODMAN_ROOT");
  // The last two arguments only save time.
  const Command machine{
      "--read",    podman, "--clock",  "instructions",
      "--timeout", "3000", "--append", "maxcpus=1 init_on_alloc=0 mitigations=off"};
  const Command script{source_path("tests/guest/every_kernel.sh"),
                       results_.path(),
                       jvmbpf_program(),
                       workloads_dir(),
                       default_jdk().java(),
                       podman};
  const Outcome guest = run_in_guest(machine + script + ways, results_, GetParam(), 3100 * kSecond);
  ASSERT_EQ(guest.status, 0) << guest;

  EXPECT_THAT(said("cgroups"), HasSubstr("cgroup2fs"));
  EXPECT_THAT(said("doctor"), AllOf(HasSubstr("walks stacks in BPF"),
                                    HasSubstr("Linux " + GetParam()), HasSubstr("status 0")));
  for (const std::string& way : ways) {
    SCOPED_TRACE(way);
    const std::string summary = said(way + "_all");
    EXPECT_EQ(summary.find(kCopyNote) == std::string::npos, way == "usual");
    EXPECT_EQ(said(way + "_events").find(kCopyNote) == std::string::npos, way == "usual");
    expect_each_event_of_everything(file(way + "_events"));
    expect_both_cpus(way + "_hotplug");
    expect_the_whole_guest(way + "_all");
  }
  EXPECT_THAT(
      said("freeze"),
      HasSubstr(GetParam() == "5.10" ? "takes the lock: 0" : "takes the lock: 1, has the fix: 1"));
  EXPECT_THAT(said("http"), HasSubstr("[ PASSED ] 9 tests. status 0"));
  EXPECT_THAT(said("rss"), HasSubstr("[ PASSED ] 1 test. status 0"));
  EXPECT_THAT(said("wakers"), HasSubstr("[ PASSED ] 2 tests. status 0"));
  expect_threads_of_everything(said("threads"));
  const Stacks python = stacks_of(file("usual_python"), {"--follow"});
  EXPECT_GT(python.with_in_order({"jobs.light", "[GIL]", "jobs.hog"}).total(), 0) << python;
  for (const char* event : {"io", "sched:sched_switch", "kprobe:pipe_read"}) {
    const Stacks cat = stacks_of(file("usual_calls"), {"-e", event}).rooted_at("cat");
    EXPECT_GT(cat.complete().with("read").total(), 0) << event << "\n" << cat;
  }
  EXPECT_THAT(said("warnings"), ::testing::Not(HasSubstr("Call Trace")));
  expect_only_the_container("usual_container");
  if (GetParam() == "5.10") {
    expect_unnamed_kernel_frames(ways.back() + "_hidden");
  } else {
    expect_named_kernel_frames(ways.back() + "_hidden");
  }
  expect_only_timers_in_confidentiality();
  if (HasFailure()) output_of({"cp", "-rT", results_.path(), build_path("kernel-" + GetParam())});
}

INSTANTIATE_TEST_SUITE_P(, EveryKernel,
                         ::testing::ValuesIn(std::vector<std::string>(
                             absl::StrSplit(setting("JVMBPF_KERNELS"), ' ', absl::SkipEmpty()))),
                         [](const auto& test) {
                           return absl::StrReplaceAll(test.param, {{".", "_"}});
                         });
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(EveryKernel);

}  // namespace
}  // namespace jvmbpf::test
