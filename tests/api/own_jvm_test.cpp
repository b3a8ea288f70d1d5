// The three ways in which a user without root profiles a JVM.
#include "tests/api/own_jvm.h"

#include <iostream>

namespace jvmbpf::test {
namespace {

using ::testing::HasSubstr;

double split_seconds() { return is_full_run() ? 12 : 1.5; }

void expect_the_split(const Kit& kit) {
  const Stacks all = kit.stacks();
  const Stacks split = all.with_in_order({"workloads.Profiled.main", "workloads.Profiled.split"});
  // At 250 Hz, this much means that none of the time went missing.
  EXPECT_NEAR(static_cast<double>(split.total()) / 250, split_seconds() * 1.05,
              split_seconds() * 0.15)
      << all;
  for (const auto& [method, share] : {std::pair{"seventy", 70}, {"twenty", 20}, {"ten", 10}}) {
    const double found = percent(split.with(std::string{"workloads.Split."} + method), split);
    EXPECT_NEAR(found, share, 4) << method << split;
    if (is_full_run()) std::cout << method << ": " << found << "%\n";
  }
  EXPECT_THAT(run_jvmbpf({"report", kit.file()}).out, HasSubstr("kernel frames are missing"));
  expect_spans_select_their_work(kit.stacks({"--during", "tenth"}), all);
}

class WithoutRoot : public JdkTest {
 protected:
  Kit kit_;
};

TEST_P(WithoutRoot, RecordsARunningJvm) {
  Child jvm = start_ready(unprivileged(kit_.profiled(GetParam(), "told", split_seconds())));
  Child recorder = kit_.start_recording(jvm);
  jvm.send_line("go");
  EXPECT_EQ(jvm.wait().status, 0);
  const Outcome outcome = recorder.wait();
  ASSERT_EQ(outcome.status, 0) << outcome;
  EXPECT_THAT(outcome.out, HasSubstr("kernel frames are missing"));
  expect_the_split(kit_);
}

TEST_P(WithoutRoot, AgentpathRecordsFromStartUpToExit) {
  const Command flags{kit_.agent("file=" + kit_.file() + ",frequency=250")};
  const Outcome outcome =
      run(unprivileged(kit_.profiled(GetParam(), "run", split_seconds(), flags)));
  ASSERT_EQ(outcome.status, 7) << outcome;
  EXPECT_EQ(outcome.out + outcome.err, "");
  EXPECT_EQ(run_jvmbpf({"info", kit_.file()}).err, "")
      << "the file is whole when the JVM has exited";
  expect_the_split(kit_);
  const Stacks stacks = kit_.stacks();
  EXPECT_GT(stacks.with("workloads.Profiled.<clinit>").total(), 0) << stacks;
  EXPECT_GE(stacks.with("workloads.Profiled.lastWords").total(), 12) << "of 15: " << stacks;
}

TEST_P(WithoutRoot, ApiDumpsOnlyWhatRanBetweenStartOrResumeAndStop) {
  const Outcome outcome = run(unprivileged(kit_.profiled(GetParam(), "api", split_seconds()) +
                                           Command{kit_.file(), "-F", "250"}));
  ASSERT_EQ(outcome.status, 0) << outcome;
  expect_the_split(kit_);
  const Stacks stacks = kit_.stacks();
  EXPECT_GE(stacks.with("workloads.Profiled.first").total(), 20) << "of 25: " << stacks;
  EXPECT_EQ(stacks.with("workloads.Profiled.unseen").total(), 0) << stacks;
  EXPECT_EQ(stacks.with("workloads.Profiled.warmUp").total(), 0) << stacks;
  EXPECT_EQ(facts_of(kit_.file()).processes.size(), 1);
}

std::vector<Jdk> jdks_for_own_jvm() {
  std::vector<Jdk> jdks = installed_jdks();
  if (!is_full_run())
    std::erase_if(jdks, [](const Jdk& jdk) { return jdk.major == 11 || jdk.major == 21; });
  return jdks;
}
INSTANTIATE_TEST_SUITE_P(, WithoutRoot, ::testing::ValuesIn(jdks_for_own_jvm()),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace jvmbpf::test
