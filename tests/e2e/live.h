#pragma once

#include <gmock/gmock.h>
#include <unistd.h>

#include <string>
#include <vector>

#include "tests/support/recorder.h"
#include "tests/support/skip.h"
#include "tests/support/workloads.h"

namespace jvmbpf::test {

// A test that records real processes with the built program.
class LiveTest : public ::testing::Test {
 protected:
  void SetUp() override { REQUIRE_BPF(); }
};

template <typename Parameter>
class LiveTestWith : public LiveTest, public ::testing::WithParamInterface<Parameter> {};

inline const Patterns kSpinChain = {"main", "run_spin", "middle", "leaf"};
inline const Patterns kSplitChain = {"workloads.Runner.run", "workloads.Split.step",
                                     "workloads.Split.*"};

// Once one has differed, it takes 200 to tell whether 99.5% agree. So judge the counts that this
// gives, and not later ones, which may again be too few.
inline ProcessFacts wait_for_audits(const Child& jvm, const Recorder& recorder) {
  ProcessFacts facts;
  jvm.wait_for(
      [&] {
        ::usleep(100'000);
        const std::vector<ProcessFacts> processes = recorder.facts().processes;
        if (!processes.empty()) facts = processes[0];
        return facts.audited >= (facts.audited == facts.agreed ? 48 : 200);
      },
      "enough audits");
  return facts;
}

inline void expect_audits_agree(const ProcessFacts& jvm) {
  EXPECT_LE(jvm.audited - jvm.agreed, jvm.audited / 200) << "of " << jvm.audited;
}

// The stacks of one process, out of those grouped `--by pid`.
inline Stacks of_process(const Stacks& by_pid, const Child& process) {
  return by_pid.rooted_at(process.pid_text());
}

// `command` as process 1 of new PID and mount namespaces, with an empty /tmp of its own. The
// workloads are at kBoxedWorkloads, where any user can reach them.
constexpr const char* kBoxedWorkloads = "/mnt";
inline Command boxed(const Command& bwrap_options, const Command& command) {
  return Command{"bwrap",
                 "--unshare-pid",
                 "--as-pid-1",
                 "--die-with-parent",
                 "--ro-bind",
                 "/",
                 "/",
                 "--proc",
                 "/proc",
                 "--dev",
                 "/dev",
                 "--perms",
                 "1777",
                 "--tmpfs",
                 "/tmp",
                 "--ro-bind",
                 workloads_dir(),
                 kBoxedWorkloads,
                 "--chdir",
                 "/"} +
         bwrap_options + command;
}

}  // namespace jvmbpf::test
