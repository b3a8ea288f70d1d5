// What `wall` adds to a context switch, and what threads that never wake cost it.
#include <cstdlib>

#include "tools/benchmarks/benchmarks.h"

namespace jvmbpf::bench {
namespace {

// For each line of input, two threads on one CPU pass a byte to and fro, in short laps. After each,
// one thread makes the same calls alone, which shows how fast the machine is just then.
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
  enum { LAPS = 41 };
  double median(double* values) { return qsort(values, LAPS, 8, by_value), values[LAPS / 2]; }
  int main(void) {
    pthread_t other;
    pipe(there), pipe(back), pthread_create(&other, 0, echo, 0);
    for (puts("ready"); fflush(stdout), getchar() == '\n';) {
      double ratios[LAPS], paces[LAPS];
      for (int lap = 0; lap < LAPS; lap++) {
        double start = nanos(), before = switches();
        char c = 0;
        for (int i = 0; i < 2000; i++) write(there[1], &c, 1), read(back[0], &c, 1);
        double middle = nanos(), each = (middle - start) / (switches() - before);
        for (int i = 0; i < 4000; i++) write(back[1], &c, 1), read(back[0], &c, 1);
        paces[lap] = (nanos() - middle) / 4000;
        ratios[lap] = each / paces[lap];
      }
      printf("paces %f pace %f\n", median(ratios), median(paces));
    }
  })";

struct SwitchTime {
  double paces;  // In units of the calls that switch nothing.
  double microseconds_a_pace;
};

SwitchTime time_switches(const Child& ping_pong) {
  const std::string line = ping_pong.ask("");
  return {sum_after(line, "paces "), sum_after(line, "pace ") / 1000};
}

}  // namespace

void switch_cost(Effort effort, Results& results) {
  const TempDir directory;
  output_of({"cc", "-w", "-pthread", "-o", directory / "pp", directory.write("pp.c", kPingPong)});
  const Child ping_pong = start_ready({"taskset", "-c", "0", directory / "pp"});
  const auto added = [&](const std::string& row) {
    const SwitchTime before = time_switches(ping_pong);
    Recorder recorder{{"-p", ping_pong.pid_text(), "-e", "wall"}};
    pause_for(0.5);  // For its unwind tables.
    const SwitchTime observed = time_switches(ping_pong);
    recorder.stop();
    const double alone = (before.paces + time_switches(ping_pong).paces) / 2;
    results.add({row, (observed.paces - alone) * observed.microseconds_a_pace, "us"});
    results.add({"a switch, unobserved", alone * observed.microseconds_a_pace, "us"});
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
