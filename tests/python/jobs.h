#pragma once

#include "tests/e2e/live.h"
#include "tests/support/pythons.h"

namespace jvmbpf::test {

inline const Patterns kJobRoot = {"jobs.<module>", "jobs.main"};

inline std::string calls_python_library() { return workloads_dir() + "/libcalls_python.so"; }

inline Recorder record_job(const Command& python, const Command& job, Nanos cpu_time = kSecond / 2,
                           const std::string& hz = "1999") {
  return record_cpu_time(start_ready(python_job(python, job)), cpu_time, {"-F", hz});
}

// Those that go from the thread's first frame straight to the job.
inline Stacks whole(const Stacks& all) {
  return all.complete().with_chain(Patterns{"__libc_start_*main"} + kJobRoot);
}

inline void expect_call_through_c(const Stacks& all) {
  const Stacks in_order =
      all.complete()
          .with_chain(kJobRoot + Patterns{"jobs.through_c"})
          .with_in_order({"jobs.through_c", "ffi_call", "call_python"})
          .with_chain({"call_python", "invoke_callback", "jobs.called_back", "jobs.burn"});
  EXPECT_SHARE(in_order, all, 95);
  EXPECT_EQ(all.with("_PyEval_*").total(), 0) << all.with("_PyEval_*");
}

}  // namespace jvmbpf::test
