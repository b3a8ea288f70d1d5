// Each profiler in turn, on a fresh JVM each time, so that none inherits another's agent.
#include <algorithm>
#include <sstream>

#include "tests/support/pythons.h"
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

// `job` lacks its work.
void measure_stolen_from(Job job, double seconds, const Profiler& profiler,
                         const std::string& baseline, Results& results) {
  const double alone = spin(job.process, 1, seconds);
  double profiled = 0;
  job.work = [&] {
    spin(job.process, 2, seconds / 6);  // Stacks not seen before cost more.
    profiled = spin(job.process, 3, seconds);
  };
  const Tally tally = profiler.profile(job);
  // Ticks that gave no sample count as incomplete, so that nobody wins by dropping them.
  const double ticks = std::max(tally.samples, job.hz * (seconds + seconds / 6));
  results.add({profiler.name, (profiled - alone) * 1e6 / job.hz, "µs a tick",
               tally.file_bytes > 0 ? std::optional{100 * tally.complete / ticks} : std::nullopt,
               baseline});
}

// Their names end with `suffix`.
std::vector<Profiler> perf_and_jvmbpf(const std::string& suffix) {
  std::vector<Profiler> pair = all_profilers();
  std::erase_if(pair, [](const Profiler& each) {
    return each.name != kPerfName && each.name != kJvmbpfName;
  });
  for (Profiler& profiler : pair) profiler.name += suffix;
  return pair;
}

void measure_stolen(int rounds, double seconds, const std::vector<Profiler>& profilers,
                    const std::string& baseline, Results& results) {
  for (int round = 0; round < rounds; ++round) {
    for (const Profiler& profiler : profilers) {
      const Child jvm = start_ready(
          java_main(default_jdk(), "workloads.Spinner", kRealFrames + profiler.jvm_flags));
      measure_stolen_from({jvm, "spinner", std::min(kStolenHz, profiler.highest_hz)}, seconds,
                          profiler, baseline, results);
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
    const std::string suffix = ", " + depth + " deep";
    std::vector<Profiler> pair = perf_and_jvmbpf(suffix);
    for (Profiler& profiler : pair) {
      if (depth == "200") profiler.jvm_flags.emplace_back("-Ddeep=true");
    }
    measure_stolen(effort.rounds(9), effort.seconds(0.8, 0.5), pair, kPerfName + suffix, results);
    results.require_at_most("jvmbpf over perf record -g" + suffix,
                            results.ratio(kJvmbpfName + suffix), 1.15);
  }
}

void time_stolen_from_python(Effort effort, Results& results) {
  for (const Python& python : installed_pythons()) {
    const std::string suffix = ", Python " + python.name;
    for (int round = 0; round < effort.rounds(7); ++round) {
      for (const Profiler& profiler : perf_and_jvmbpf(suffix)) {
        const Child spinner = start_ready({python.program, workloads_dir() + "/python/spinner.py"});
        const bool is_perf = profiler.name == kPerfName + suffix;
        measure_stolen_from({.process = spinner,
                             .thread = is_perf ? "python3" : "MainThread",
                             .hz = kStolenHz,
                             .managed_root = "spinner.<module>",
                             .native_root = "Py_BytesMain"},
                            effort.seconds(0.6, 0.3), profiler, kPerfName + suffix, results);
      }
    }
    results.require_at_most("jvmbpf over perf record -g" + suffix,
                            results.ratio(kJvmbpfName + suffix), 1.3);
    if (effort.quick) break;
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
