// What `memory` costs a large JVM, and how long the search for holders takes.
#include <sys/prctl.h>

#include "tests/memory/resident.h"
#include "tools/benchmarks/benchmarks.h"

namespace jvmbpf::bench {

void ledger_cost(Effort effort, Results& results) {
  const std::string heap = effort.quick ? "256m" : "8g";
  ::prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
  const Child jvm =
      start_ready(Command{"taskset", "-c", "0"} +
                  resident_workload(default_jdk(), {"-Xms" + heap, "-Xmx" + heap,
                                                    "-XX:+AlwaysPreTouch", "-XX:+UseG1GC"}));
  ::prctl(PR_SET_THP_DISABLE, 0, 0, 0, 0);
  plant(jvm, "idlers", 2000);
  plant(jvm, "protect", 0);
  const auto longest_call = [&] {
    return sum_after(plant(jvm, "heap", 0), "done ") / kMillisecond;
  };
  pause_for(effort.seconds(2, 0));
  for (int round = 0; round < effort.rounds(7); ++round) {
    longest_call();
    const double seconds = seconds_taken([&] {
      output_of({"taskset", "-c", "1", jvmbpf_program(), "memory", "-p", jvm.pid_text()});
    });
    results.add({"memory", seconds, "s"});
    results.add({"the longest mprotect", longest_call(), "ms"});
    pause_for(seconds);
    results.add({"the longest mprotect, left alone", longest_call(), "ms"});
  }
  if (effort.quick) return;
  results.require_at_most("memory", 1);
  results.require_at_most("the longest mprotect", 10);
}

void holder_search_time(Effort effort, Results& results) {
  for (const std::string collector : {"G1", "Parallel", "Serial"}) {
    const Child jvm =
        start_ready(java_main(default_jdk(), "workloads.Hoards",
                              {"-XX:+Use" + collector + "GC", "-Xms1g", "-Xmx1g", "-Xmn32m"}) +
                    Command{effort.quick ? "1000000" : "20000000"});
    Recorder recorder{{"-p", jvm.pid_text(), "-e", "live,holders"}};
    recorder.wait_for_agent();
    jvm.send_line("go");
    jvm.wait_for_output("hoarded");
    results.add({collector, seconds_taken([&] { recorder.stop(); }), "s"});
    const Stacks hoarded = recorder.weights({"--by", "holder"}).with("workloads.Hoards.in*");
    const Stacks held = hoarded.minus(hoarded.with("*.inVariable"));
    results.add({collector + ": unknown", percent(held.rooted_at("[holder unknown]"), held), "%"});
    results.add(
        {collector + ": the recorder's peak", recorder.facts().peak_rss_bytes / kMegabyte, "MB"});
    if (effort.quick) continue;
    results.require_at_most(collector, 10);
    results.require_at_most(collector + ": unknown", 10);
  }
}

}  // namespace jvmbpf::bench
