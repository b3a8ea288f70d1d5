// What `wall` and `threads` cost beside 100,000 parked virtual threads.
#include <sstream>

#include "tools/benchmarks/benchmarks.h"

namespace jvmbpf::bench {
namespace {

constexpr int kThreads = 100'000;

// One more virtual thread yields without end, which a hook on mounts would slow most.
Child start_crowd() {
  return start_ready(Command{"taskset", "-c", "0"} +
                     java_main(installed_jdks().back(), "workloads.Unmounted", {"-XX:+UseG1GC"}) +
                     Command{"crowd", std::to_string(kThreads), "yielding"});
}

double yields_of(const Child& jvm) {
  double ignored = 0, yields = 0;
  std::istringstream{jvm.ask("")} >> ignored >> ignored >> yields;
  return yields;
}

// The two share a CPU, whose speed drifts.
double pace_beside(const Child& jvm, const Child& twin, double seconds) {
  const double before = yields_of(jvm), twin_before = yields_of(twin);
  pause_for(seconds);
  const double yields = yields_of(jvm) - before;
  return yields / (yields_of(twin) - twin_before);
}

}  // namespace

void virtual_thread_cost(Effort effort, Results& results) {
  const Child jvm = start_crowd(), twin = start_crowd();
  pause_for(effort.seconds(3, 0));
  for (int round = 0; round < effort.rounds(7); ++round) {
    const double before = pace_beside(jvm, twin, effort.seconds(2, 0.2));
    Recorder recorder{{"-p", jvm.pid_text(), "-e", "wall"}};
    pause_for(1);
    const double used_before = all_cpu_seconds(recorder.child()), seconds = effort.seconds(4, 1);
    const double observed = pace_beside(jvm, twin, seconds);
    const double used = all_cpu_seconds(recorder.child()) - used_before;
    recorder.stop();
    const double alone = (before + pace_beside(jvm, twin, effort.seconds(2, 0.2))) / 2;
    const double found = recorder.weights({"--by", "thread"}).rooted_at("[virtual]").seconds() /
                         recorder.facts().duration_s;
    results.add({"the total is off by", 100 * std::abs(found / kThreads - 1), "%"});
    results.add({"the recorder's CPU", 100 * used / seconds, "% of a core"});
    results.add({"less throughput", 100 * (1 - observed / alone), "%"});
  }
  results.add({"threads", seconds_taken([&] {
                 output_of({jvmbpf_program(), "threads", "-p", jvm.pid_text()});
               }),
               "s"});
  if (effort.quick) return;
  results.require_at_most("the total is off by", 5);
  results.require_at_most("the recorder's CPU", 5);
  results.require_at_most("less throughput", 3);
  results.require_at_most("threads", 5);
}

}  // namespace jvmbpf::bench
