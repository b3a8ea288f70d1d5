// Two JVMs compile on one CPU at once, so that the machine's changing speed is the same for both.
// One is profiled. They are still warming up after a minute, so each such run lies between two bare
// ones.
#include <sched.h>

#include "tools/benchmarks/benchmarks.h"

namespace jvmbpf::bench {
namespace {

class Twins {
 public:
  [[nodiscard]] const Child& profiled() const { return jvms_[0]; }

  void share_a_cpu() const {
    cpu_set_t first;
    CPU_ZERO(&first);
    CPU_SET(0, &first);
    for (const Child& jvm : jvms_) {
      const auto thread = static_cast<pid_t>(sum_after(jvm.out(), "tid "));
      if (::sched_setaffinity(thread, sizeof(first), &first) != 0)
        throw_errno("cannot pin a thread");
    }
  }

  // The profiled one's time for a lap, over the other's.
  [[nodiscard]] double race(double seconds) const {
    const std::array before{jvms_[0].out().size(), jvms_[1].out().size()};
    for (const Child& jvm : jvms_) jvm.send_line(std::to_string(seconds));
    pause_for(seconds);  // Polling would disturb them.
    const auto lap = [&](std::size_t which) {
      const Child& jvm = jvms_[which];
      jvm.wait_for([&] { return jvm.out().find('\n', before[which]) != std::string::npos; },
                   "its timing");
      return sum_after(jvm.out().substr(before[which]), "lap ns ");
    };
    return lap(0) / lap(1);
  }

 private:
  static Child start() {
    return start_ready(java_main(default_jdk(), "workloads.Laps", {"-Xms1g", "-Xmx1g"}));
  }

  std::array<Child, 2> jvms_{start(), start()};
};

using Race = std::function<double()>;

double under_jvmbpf(const Child& jvm, const Race& race) {
  Recorder recorder{{"-p", jvm.pid_text(), "-e", "cpu", "-e", "alloc", "-e", "lock"}};
  const double ratio = race();
  recorder.stop();
  if (recorder.stacks({"-e", "alloc"}).total() == 0) throw std::runtime_error{"no alloc samples"};
  return ratio;
}

double under_flight_recorder(const Child& jvm, const Race& race) {
  const Command jcmd = {default_jdk().tool("jcmd"), jvm.pid_text()};
  output_of(jcmd + Command{"JFR.start", "name=bench", "settings=profile"});
  const double ratio = race();
  output_of(jcmd + Command{"JFR.stop", "name=bench"});
  return ratio;
}

}  // namespace

void java_events_cost(Effort effort, Results& results) {
  const std::string ours = "jvmbpf -e cpu -e alloc -e lock";
  for (const auto& [name, under] :
       {std::pair{ours, &under_jvmbpf},
        {"Flight Recorder, profile settings", &under_flight_recorder}}) {
    const Twins twins;
    const Race bare = [&] { return twins.race(effort.seconds(3, 0.5)); };
    const Race settled = [&] {
      static_cast<void>(twins.race(2));  // Both profilers have a burst of work at their start.
      return bare();
    };
    // Flight Recorder's first start throws compiled code away, so it comes before the warm-up.
    under(twins.profiled(), settled);
    static_cast<void>(twins.race(effort.seconds(40, 1)));
    twins.share_a_cpu();
    double before = bare();
    for (int round = 0; round < effort.rounds(7); ++round) {
      const double profiled = under(twins.profiled(), settled);
      const double after = bare();
      results.add(
          {name, 100 * (2 * profiled / (std::exchange(before, after) + after) - 1), "% slower"});
    }
  }
  results.require_at_most(ours, 2);
}

}  // namespace jvmbpf::bench
