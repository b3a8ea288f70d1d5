#include <csignal>
#include <nlohmann/json.hpp>

#include "tests/support/timed_workload.h"
#include "tools/benchmarks/benchmarks.h"

namespace jvmbpf::bench {

// The same JVM times calls of a tiny method before it has a probe, with one, and after.
void probe_cost(Effort effort, Results& results) {
  for (int round = 0; round < effort.rounds(3); ++round) {
    const Child jvm = start_ready(java_main(default_jdk(), "workloads.Timed"));
    const auto best_of = [&](const char* order, int runs) {
      ask_timed(jvm, order, runs);  // Gets it compiled.
      return std::stod(ask_timed(jvm, order, runs));
    };
    const double clocks = best_of("clocks", 10'000);
    const double bare = best_of("tiny", 300'000);
    const std::string original = ask_timed(jvm, "bytecode");
    Child trace = start_trace(jvm, {"workloads.Timed.tiny", "--json"});
    const double probed = best_of("tiny", 20'000);
    trace.signal(SIGINT);
    const auto report = nlohmann::json::parse(trace.wait().out);
    jvm.wait_for([&] { return ask_timed(jvm, "bytecode") == original; }, "the probe's removal");
    const double after = best_of("tiny", 300'000);

    results.add({"two clock reads", clocks, "ns"});
    results.add({"a probe", probed - bare, "ns"});
    results.add({"a probe, by trace's own figure", report["methods"][0]["probe_cost_ns"], "ns"});
    results.add({"a probe, beyond two clock reads", probed - bare - clocks, "ns"});
    results.add({"slowdown after removal", 100 * (after / bare - 1), "%"});
  }
  results.require_at_most("a probe, beyond two clock reads", 50);
  results.require_at_most("slowdown after removal", 2);
}

}  // namespace jvmbpf::bench
