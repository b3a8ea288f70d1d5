// What `wall` adds to a context switch, and what threads that never wake cost it.
#include <cstdlib>

#include "tools/benchmarks/benchmarks.h"

namespace jvmbpf::bench {
namespace {

// For each line of input, two threads on one CPU pass a byte to and fro. The time is CPU time,
// and the median of short laps, most of which no other machine disturbs.
constexpr const char* kPingPong = R"(#include <pthread.h>
  #include <stdio.h>
  #include <stdlib.h>
  #include <sys/resource.h>
  #include <time.h>
  #include <unistd.h>
  int there[2], back[2];
  void* echo(void* unused) { for (char c;;) read(there[0], &c, 1), write(back[1], &c, 1); }
  double nanos(void) {
    struct timespec t;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &t);
    return t.tv_sec * 1e9 + t.tv_nsec;
  }
  long switches(void) {
    struct rusage u;
    getrusage(RUSAGE_SELF, &u);
    return u.ru_nvcsw + u.ru_nivcsw;
  }
  int by_value(const void* a, const void* b) { return *(double*)a < *(double*)b ? -1 : 1; }
  int main(void) {
    pthread_t other;
    pipe(there), pipe(back), pthread_create(&other, 0, echo, 0);
    for (puts("ready"); fflush(stdout), getchar() == '\n';) {
      double laps[15];
      for (int lap = 0; lap < 15; lap++) {
        double start = nanos(), before = switches();
        char c = 0;
        for (int i = 0; i < 10000; i++) write(there[1], &c, 1), read(back[0], &c, 1);
        laps[lap] = (nanos() - start) / (switches() - before);
      }
      qsort(laps, 15, sizeof(double), by_value);
      printf("took %f\n", laps[7]);
    }
  })";

double microseconds_per_switch(const Child& ping_pong) {
  const std::size_t seen = ping_pong.out().size();
  ping_pong.send_line("");
  ping_pong.wait_for([&] { return ping_pong.out().size() > seen; }, "the switches to end");
  return sum_after(ping_pong.out().substr(seen), "took") / 1000;
}

}  // namespace

void switch_cost(Effort effort, Results& results) {
  const TempDir directory;
  output_of({"cc", "-w", "-pthread", "-o", directory / "pp", directory.write("pp.c", kPingPong)});
  const Child ping_pong = start_ready({"taskset", "-c", "0", directory / "pp"});
  const auto added = [&](const std::string& row) {
    const double alone = microseconds_per_switch(ping_pong);
    Recorder recorder{{"-p", ping_pong.pid_text(), "-e", "wall"}};
    pause_for(0.5);  // For its unwind tables.
    const double observed = microseconds_per_switch(ping_pong);
    recorder.stop();
    results.add({row, observed - (alone + microseconds_per_switch(ping_pong)) / 2, "us"});
    results.add({"a switch, unobserved", alone, "us"});
  };
  for (int round = 0; round < effort.rounds(7); ++round) {
    added("added by wall");
    ::setenv("JVMBPF_WALK_AT_SWITCH_OUT", "1", 1);
    added("added by wall, walking in an interrupt");
    ::unsetenv("JVMBPF_WALK_AT_SWITCH_OUT");
  }
  if (effort.quick) return;
  results.require_at_most("added by wall", 0.4);
  results.require_at_most("added by wall, walking in an interrupt", 0.4);
}

void idle_thread_cost(Effort effort, Results& results) {
  for (const std::string threads : {"0", "5000"}) {
    const Child jvm = start_ready(java_main(default_jdk(), "workloads.Waiting") + Command{threads});
    Recorder recorder{{"-p", jvm.pid_text(), "-e", "wall", "--java", "outside"}};
    pause_for(effort.seconds(10, 2));
    const Nanos first_pass = recorder.child().cpu_time();
    const double seconds = seconds_taken([&] { pause_for(effort.seconds(45, 1)); });
    const auto later = static_cast<double>(recorder.child().cpu_time() - first_pass) / kSecond;
    recorder.stop();
    results.add(
        {"start with " + threads + " idle", static_cast<double>(first_pass) / kSecond, "s"});
    results.add({"then, with " + threads + " idle", 100 * later / seconds, "% of a core",
                 complete_percent(recorder.facts())});
  }
  const double more = results.median("then, with 5000 idle") - results.median("then, with 0 idle");
  if (!effort.quick) results.require_at_most("% of a core for 5,000 idle threads", more, 0.2);
}

}  // namespace jvmbpf::bench
