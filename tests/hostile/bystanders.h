#pragma once

#include <gmock/gmock.h>

#include <iostream>

#include "base/clock.h"
#include "tests/support/recorder.h"
#include "tests/support/workloads.h"

namespace jvmbpf::test {

// A JVM and a C program that do nothing wrong.
struct Bystanders {
  Child jvm = start_ready(java_workload(default_jdk(), "split"));
  Child native = start_ready(native_workload("spin", 600));

  void wait_for_cpu(Nanos more) const {
    const Nanos goal = native.cpu_time() + more;
    jvm.wait_for_cpu(more);
    native.wait_for([&] { return native.cpu_time() >= goal; }, "using its CPU time");
  }

  void expect_right_stacks(const Recorder& recorder) const {
    const Stacks all = recorder.stacks();
    const Stacks java = all.rooted_at("workloads.Main").with("workloads.Split.*");
    const Stacks c = all.rooted_at("native_workload");
    EXPECT_GT(java.total(), 10);
    EXPECT_GT(c.total(), 10);
    EXPECT_SHARE(java.complete().with_in_order({"start_thread", "java.lang.Thread.run",
                                                "workloads.Runner.run", "workloads.Split.step"}),
                 java, 95);
    EXPECT_SHARE(c.complete().with_in_order({"_start", "main", "run_spin", "middle", "leaf"}), c,
                 95);
    const RecordingFacts facts = recorder.facts();
    std::cout << "whole stacks: " << java.complete().total() << " of " << java.total()
              << " in Java, " << c.complete().total() << " of " << c.total() << " in C\n";
    EXPECT_GE(facts.process(jvm.pid()).complete, facts.process(jvm.pid()).samples * 95 / 100);
    EXPECT_THAT(facts.lost, testing::Each(testing::AnyOf(testing::Pair(testing::_, 0),
                                                         testing::Key("process too costly"))));
  }
};

// Waits for the end of a recording of `duration`, far longer than a busy machine needs.
inline void expect_end_on_time(Recorder& recorder, Nanos duration) {
  const Nanos start = now();
  const Outcome outcome = recorder.child().wait(duration + 30 * kSecond);
  std::cout << "ended after " << (now() - start) / kMillisecond << " ms\n";
  EXPECT_EQ(outcome.status, 0) << outcome;
}

}  // namespace jvmbpf::test
