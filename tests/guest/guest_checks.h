#pragma once

// What is expected of the workloads that the scripts in this folder start.

#include <gtest/gtest.h>

#include <string>

#include "tests/support/recorder.h"

namespace jvmbpf::test {

inline Stacks by_process(const std::string& file) { return stacks_of(file, {"--by", "process"}); }

inline void expect_a_kernel_thread(const Stacks& stacks) {
  // These functions are in a module.
  const Stacks sender = stacks.rooted_at("kpktgend_0");
  EXPECT_SHARE(sender.with_chain({"ret_from_fork", "kthread", "pktgen_thread_worker"}), sender, 50);
  EXPECT_SHARE(sender.complete(), sender, 100);
}

inline void expect_java_stacks(const Stacks& stacks) {
  const Stacks jvm = stacks.rooted_at("workloads.Main");
  const Stacks working = jvm.with("workloads.*.step");
  EXPECT_SHARE(jvm.complete(), jvm, 95);
  EXPECT_SHARE(working.with_chain({"java.lang.Thread.run", "workloads.Runner.run"}), working, 98);
}

inline void expect_native_stacks(const Stacks& stacks) {
  const Stacks native = stacks.rooted_at("native_workload");
  const Stacks right = native.where([](const FoldedStack& stack) {
    return stack.has_in_order({"_start", "main", "run_spin"}) ||
           stack.has_in_order({"_start", "main", "clock"});
  });
  EXPECT_SHARE(right, native, 98);
}

}  // namespace jvmbpf::test
