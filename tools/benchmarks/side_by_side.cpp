// Each profiler in turn, on a fresh JVM each time, so that none inherits another's agent.
#include <algorithm>
#include <sstream>

#include "tools/benchmarks/profilers.h"

namespace jvmbpf::bench {
namespace {

// Not 4,000, which would keep step with the kernel's own tick.
constexpr int kStolenHz = 3989;
constexpr int kJavacHz = 997;

const Command kRealFrames = {"-XX:CompileCommand=quiet",
                             "-XX:CompileCommand=dontinline,workloads.Ladder::*"};

// The share of its time that the spinner loses in its `round`th spin.
double spin(const Child& spinner, int round, double seconds) {
  const std::string label = '\n' + std::to_string(round) + ": ";
  spinner.send_line(std::to_string(seconds));
  pause_for(seconds);  // Polling would disturb it.
  spinner.wait_for(
      [&] {
        return spinner.out().find(label) != std::string::npos && spinner.out().ends_with('\n');
      },
      "the end of its spin");
  double gaps = 0;
  double spun = 0;
  std::istringstream{spinner.out().substr(spinner.out().find(label) + label.size())} >> gaps >>
      spun;
  return gaps / spun;
}

void measure_stolen(int rounds, double seconds, const std::vector<Profiler>& profilers,
                    const std::string& baseline, Results& results) {
  for (int round = 0; round < rounds; ++round) {
    for (const Profiler& profiler : profilers) {
      const Child jvm = start_ready(
          java_main(default_jdk(), "workloads.Spinner", kRealFrames + profiler.jvm_flags));
      const int hz = std::min(kStolenHz, profiler.highest_hz);
      const double alone = spin(jvm, 1, seconds);
      double profiled = 0;
      const Tally tally =
          profiler.profile({jvm, "spinner", hz, [&] {
                              spin(jvm, 2, seconds / 6);  // Stacks not seen before cost more.
                              profiled = spin(jvm, 3, seconds);
                            }});
      // Ticks that gave no sample count as incomplete, so that nobody wins by dropping them.
      const double ticks = std::max(tally.samples, hz * (seconds + seconds / 6));
      results.add(
          {profiler.name, (profiled - alone) * 1e6 / hz, "µs a tick",
           tally.file_bytes > 0 ? std::optional{100 * tally.complete / ticks} : std::nullopt,
           baseline});
    }
  }
}

}  // namespace

void time_stolen(Effort effort, Results& results) {
  auto profilers = all_profilers();
  profilers.insert(profilers.begin(), empty_bpf_program());
  measure_stolen(effort.rounds(3), effort.seconds(2, 0.5), profilers, kPerfName, results);
}

void time_stolen_by_depth(Effort effort, Results& results) {
  for (const std::string depth : {"60", "200"}) {
    std::vector<Profiler> pair = all_profilers();
    std::erase_if(pair, [](const Profiler& each) {
      return each.name != kPerfName && each.name != kJvmbpfName;
    });
    const std::string suffix = ", " + depth + " deep";
    for (Profiler& profiler : pair) {
      profiler.name += suffix;
      if (depth == "200") profiler.jvm_flags.emplace_back("-Ddeep=true");
    }
    measure_stolen(effort.rounds(9), effort.seconds(0.8, 0.5), pair, kPerfName + suffix, results);
    results.require_at_most("jvmbpf over perf record -g" + suffix,
                            results.ratio(kJvmbpfName + suffix), 1.15);
  }
}

void time_stolen_outside_cgroup(Effort effort, Results& results) {
  const Profiler outside = jvmbpf_on_another_cgroup();
  // The machine's noise drifts by more than 5%, so this takes many short turns.
  measure_stolen(effort.rounds(31), effort.seconds(0.6, 0.5), {empty_bpf_program(), outside},
                 kFloorName, results);
  results.require_at_most("jvmbpf over the empty program", results.ratio(outside.name), 1.05);
}

void perf_copy_cost(Effort effort, Results& results) {
  constexpr int kHz = 997;
  const double seconds = effort.seconds(3, 0.5);
  ::setenv("JVMBPF_PERF_COPY", "1", 1);
  for (int round = 0; round < effort.rounds(3); ++round) {
    const Child jvm = start_ready(java_main(default_jdk(), "workloads.Spinner", kRealFrames));
    const double alone = spin(jvm, 1, seconds);
    Recorder recorder{{"-p", jvm.pid_text(), "-F", std::to_string(kHz), "--java", "outside"}};
    spin(jvm, 2, seconds);  // The kernel's symbols are read once.
    const Nanos before = recorder.child().cpu_time();
    const double stolen = (spin(jvm, 3, seconds) - alone) * 1e6 / kHz;
    const double reading =
        static_cast<double>(recorder.child().cpu_time() - before) / 1e3 / kHz / seconds;
    recorder.stop();
    results.add({"taken from the thread", stolen, "µs a sample"});
    results.add({"with the recorder's", stolen + reading, "µs a sample",
                 complete_percent(recorder.facts())});
  }
  ::unsetenv("JVMBPF_PERF_COPY");
  results.require_at_most("with the recorder's", 100);
}

void peers_on_javac(Effort effort, Results& results) {
  for (int round = 0; round < effort.rounds(3); ++round) {
    for (const Profiler& profiler : all_profilers()) {
      const Child jvm = start_javac(effort, profiler.jvm_flags);
      const Tally tally =
          profiler.profile({jvm, "javac", kJavacHz, [&] { pause_for(effort.seconds(10, 1)); }});
      results.add({profiler.name, tally.file_bytes / tally.samples_in_file, "bytes a sample",
                   tally.complete_percent(), kJvmbpfName});
    }
  }
}

}  // namespace jvmbpf::bench
