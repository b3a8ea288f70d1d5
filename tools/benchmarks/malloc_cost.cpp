#include "tests/support/leaks_workload.h"
#include "tests/support/workloads.h"
#include "tools/benchmarks/benchmarks.h"

namespace jvmbpf::bench {

// The same JVM times a malloc and a free, before the hooks are in and after.
void malloc_cost(Effort /*effort*/, Results& results) {
  const Child jvm = start_ready(java_main(default_jdk(), "workloads.Leaks"));
  const auto time_pair = [&] { return sum_after(jvm.ask("time"), "pair ns "); };
  time_pair();  // Gets it compiled.
  const double bare = time_pair();
  Recorder recorder{{"-p", jvm.pid_text(), "-e", "leaks"}};
  wait_for_malloc_hooks(jvm);
  const double hooked = time_pair();
  recorder.stop();
  results.add({"malloc and free, unobserved", bare, "ns"});
  results.add({"added to each call", (hooked - bare) / 2, "ns"});
  results.require_at_most("added to each call", 20);
}

}  // namespace jvmbpf::bench
