// javac is still warming up after a minute, so each profiled run lies between two bare ones.
#include "tools/benchmarks/benchmarks.h"

namespace jvmbpf::bench {
namespace {

using Lap = std::function<double()>;

double time_laps(const Child& jvm, double seconds) {
  const std::size_t before = jvm.out().size();
  jvm.send_line(std::to_string(seconds));
  pause_for(seconds);  // Polling would disturb it.
  jvm.wait_for([&] { return jvm.out().find('\n', before) != std::string::npos; }, "its timing");
  return sum_after(jvm.out().substr(before), "lap ns ");
}

double under_jvmbpf(const Child& jvm, const Lap& settle, const Lap& measure) {
  Recorder recorder{{"-p", jvm.pid_text(), "-e", "cpu", "-e", "alloc", "-e", "lock"}};
  settle();
  const double time = measure();
  recorder.stop();
  if (recorder.stacks({"-e", "alloc"}).total() == 0) throw std::runtime_error{"no alloc samples"};
  return time;
}

double under_flight_recorder(const Child& jvm, const Lap& settle, const Lap& measure) {
  const Command jcmd = {default_jdk().tool("jcmd"), jvm.pid_text()};
  output_of(jcmd + Command{"JFR.start", "name=bench", "settings=profile"});
  settle();
  const double time = measure();
  output_of(jcmd + Command{"JFR.stop", "name=bench"});
  return time;
}

}  // namespace

void java_events_cost(Effort effort, Results& results) {
  const std::string ours = "jvmbpf -e cpu -e alloc -e lock";
  for (const auto& [name, under] :
       {std::pair{ours, &under_jvmbpf},
        {"Flight Recorder, profile settings", &under_flight_recorder}}) {
    const Child jvm = start_ready(java_main(default_jdk(), "workloads.Laps", {"-Xms1g", "-Xmx1g"}));
    // Both profilers have a burst of work at their start.
    const Lap settle = [&] { return time_laps(jvm, effort.seconds(8, 2)); };
    const Lap measure = [&] { return time_laps(jvm, effort.seconds(3, 0.5)); };
    // Flight Recorder's first start throws compiled code away, so it comes before the warm-up.
    under(jvm, settle, measure);
    time_laps(jvm, effort.seconds(30, 1));
    double before = measure();
    for (int round = 0; round < effort.rounds(5); ++round) {
      const double profiled = under(jvm, settle, measure);
      const double after = measure();
      results.add(
          {name, 100 * (2 * profiled / (std::exchange(before, after) + after) - 1), "% slower"});
    }
  }
  results.require_at_most(ours, 2);
}

}  // namespace jvmbpf::bench
