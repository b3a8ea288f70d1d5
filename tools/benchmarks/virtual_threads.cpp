// What `wall` and `threads` cost beside 100,000 parked virtual threads.
#include <sstream>

#include "tools/benchmarks/benchmarks.h"

namespace jvmbpf::bench {
namespace {

constexpr int kThreads = 100'000;

// Of one more virtual thread, which a hook on mounts would slow most.
double yields_a_second(const Child& jvm, double seconds) {
  const auto count = [&] {
    double ignored = 0, yields = 0;
    std::istringstream{answer_of(jvm)} >> ignored >> ignored >> yields;
    return yields;
  };
  const double before = count();
  const double taken = seconds_taken([&] { pause_for(seconds); });
  return (count() - before) / taken;
}

}  // namespace

void virtual_thread_cost(Effort effort, Results& results) {
  const Child jvm = start_ready(java_main(installed_jdks().back(), "workloads.Unmounted") +
                                Command{"crowd", std::to_string(kThreads), "yielding"});
  pause_for(effort.seconds(3, 0));
  for (int round = 0; round < effort.rounds(7); ++round) {
    const double before = yields_a_second(jvm, effort.seconds(2, 0.2));
    Recorder recorder{{"-p", jvm.pid_text(), "-e", "wall"}};
    pause_for(1);
    const double used_before = all_cpu_seconds(recorder.child()), seconds = effort.seconds(4, 1);
    const double observed = yields_a_second(jvm, seconds);
    const double used = all_cpu_seconds(recorder.child()) - used_before;
    recorder.stop();
    const double alone = (before + yields_a_second(jvm, effort.seconds(2, 0.2))) / 2;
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
