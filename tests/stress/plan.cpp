#include "tests/stress/plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <csignal>

namespace jvmbpf::stress {
namespace {

using test::operator+;

struct CollectorChoice {
  std::string name;
  Command flags;
  int oldest_jdk = 8;
  int newest_jdk = 99;
};

const CollectorChoice kCollectorChoices[] = {
    {"Serial", {"-XX:+UseSerialGC"}},
    {"Parallel", {"-XX:+UseParallelGC"}},
    {"G1", {"-XX:+UseG1GC"}},
    {"CMS", {"-XX:+UseConcMarkSweepGC", "-XX:+ExplicitGCInvokesConcurrent"}, 8, 13},
    {"Z", {"-XX:+UseZGC"}, 11},
    {"GenerationalZ", {"-XX:+UseZGC", "-XX:+ZGenerational"}, 21, 22},
    {"Shenandoah", {"-XX:+UseShenandoahGC"}},
    {"GenerationalShenandoah", {"-XX:+UseShenandoahGC", "-XX:ShenandoahGCMode=generational"}, 24}};

struct EventChoice {
  std::string event;
  int agent_from_jdk = 99;  // From which it needs the agent.
  int oldest_jdk = 8;
};

const EventChoice kEventChoices[] = {{"wall"},
                                     {"offcpu"},
                                     {"alloc,every=8k", 11},
                                     {"live,every=8k", 11, 11},
                                     {"lock,min=0", 8},
                                     {"exceptions", 8},
                                     {"malloc,every=1k", 8},
                                     {"leaks,every=1k", 8},
                                     {"io,min=0"},
                                     {"ttsp"},
                                     {"histogram"},
                                     {"java:workloads.Stressed*.probed*", 8},
                                     {"java:workloads.Shape0*.applyAsLong", 8},
                                     {"java:java.util.concurrent.locks.ReentrantLock.*ock", 8},
                                     {"uprobe:JVM_StartThread"},
                                     {"page-faults"}};

class Dice {
 public:
  explicit Dice(std::mt19937_64 random) : random_(random) {}

  // The standard's distributions differ between libraries, so a seed would too.
  std::int64_t below(std::int64_t bound) {
    return static_cast<std::int64_t>(random_() >> 1) % bound;
  }
  bool percent(int chance) { return below(100) < chance; }
  template <typename T>
  T one_of(std::initializer_list<T> values) {
    return values.begin()[below(std::ssize(values))];
  }

 private:
  std::mt19937_64 random_;
};

void draw_events(const test::Jdk& jdk, Dice& dice, RecorderPlan& plan) {
  const bool all = dice.percent(4);
  const std::string mode = all ? dice.one_of({"auto", "agct"})
                               : dice.one_of({"auto", "auto", "auto", "auto", "agct", "agct",
                                              "agct", "agct", "agct", "agct", "outside", "off"});
  Command& arguments = plan.arguments;
  arguments = arguments + Command{"--java", mode, "--allow-deopt"};
  plan.needs_agent = mode == "agct";
  const bool has_cpu = all || dice.percent(85);
  if (has_cpu) arguments = arguments + Command{"-e", "cpu"};
  for (const auto& [event, agent_from_jdk, oldest_jdk] : kEventChoices) {
    if (!(all || dice.percent(13)) || jdk.major < oldest_jdk) continue;
    if (event == "ttsp" && (mode == "agct" || mode == "off")) continue;
    if (event == "histogram" && (mode == "outside" || mode == "off")) continue;
    arguments = arguments + Command{"-e", event};
    plan.needs_agent |= mode == "auto" && jdk.major >= agent_from_jdk;
  }
}

RecorderPlan draw_recorder(const test::Jdk& jdk, bool is_first_cycle, bool runs_as_nobody,
                           Dice& dice) {
  RecorderPlan plan;
  plan.without_root = runs_as_nobody && dice.percent(15);
  plan.whole_namespace = !plan.without_root && dice.percent(15);
  plan.arguments = {"-F", dice.one_of({"999", "4999", "9999"})};
  plan.needs_agent = plan.without_root;
  if (!plan.without_root) draw_events(jdk, dice, plan);
  // Only a JVM's first recorder has to load the agent.
  plan.moment = dice.percent(is_first_cycle ? 60 : 15) ? Moment::kAttaching
                : dice.percent(6)                      ? Moment::kLoading
                                                       : Moment::kRecording;
  plan.delay = dice.below(plan.moment == Moment::kRecording   ? 300
                          : plan.moment == Moment::kAttaching ? 150
                                                              : 400) *
               kMillisecond;
  if (dice.percent(10)) plan.frozen = dice.below(500) * kMillisecond;
  plan.signal = dice.one_of({SIGINT, SIGTERM, SIGKILL, SIGKILL});
  return plan;
}

}  // namespace

std::vector<Configuration> configurations(const std::string& part, std::uint64_t seed) {
  std::vector<std::vector<Configuration>> by_jdk;
  std::size_t most = 0;
  for (const test::Jdk& jdk : test::installed_jdks()) {
    std::vector<Configuration> own;
    for (const CollectorChoice& collector : kCollectorChoices) {
      const Configuration candidate{jdk, fmt::format("jdk{}/{}", jdk.major, collector.name),
                                    Command{"-XX:+UnlockExperimentalVMOptions"} + collector.flags};
      if (jdk.major >= collector.oldest_jdk && jdk.major <= collector.newest_jdk &&
          candidate.name.find(part) != std::string::npos &&
          test::run(Command{jdk.java()} + candidate.flags + Command{"-Xmx96m", "-version"})
                  .status == 0) {
        own.push_back(candidate);
      }
    }
    if (own.empty()) continue;
    const auto first = static_cast<std::ptrdiff_t>((seed + by_jdk.size()) % own.size());
    std::rotate(own.begin(), own.begin() + first, own.end());
    most = std::max(most, own.size());
    by_jdk.push_back(own);
  }
  std::vector<Configuration> all;
  for (std::size_t round = 0; round < most; ++round) {
    for (const auto& own : by_jdk) {
      if (round < own.size()) all.push_back(own[round]);
    }
  }
  return all;
}

JvmPlan draw_plan(const test::Jdk& jdk, int cycles, std::mt19937_64 random) {
  Dice dice{random};
  JvmPlan plan{.runs_as_nobody = dice.percent(50)};
  const bool has_flight_recorder = dice.percent(35);
  bool flying = false;
  for (int i = 0; i < cycles; ++i) {
    CyclePlan& cycle = plan.cycles.emplace_back();
    for (int count = dice.percent(20) ? 2 : 1; count > 0; --count) {
      cycle.recorders.push_back(draw_recorder(jdk, i == 0, plan.runs_as_nobody, dice));
    }
    cycle.toggles_flight_recorder = has_flight_recorder && dice.percent(flying ? 15 : 70);
    flying ^= cycle.toggles_flight_recorder;
    cycle.jvm_exits_first = i == cycles - 1 && dice.percent(60);
  }
  return plan;
}

std::string describe(const CyclePlan& cycle) {
  constexpr const char* kMoments[] = {"loading", "attaching", "recording"};
  std::string text;
  for (const RecorderPlan& plan : cycle.recorders) {
    text += fmt::format("  record {} {}{}: signal {} after {} ms of {}, and {} ms stopped\n",
                        plan.whole_namespace ? "-a" : "-p JVM", fmt::join(plan.arguments, " "),
                        plan.without_root ? ", without root" : "", plan.signal,
                        plan.delay / kMillisecond, kMoments[static_cast<int>(plan.moment)],
                        plan.frozen / kMillisecond);
  }
  if (cycle.toggles_flight_recorder) text += "  Flight Recorder starts or stops meanwhile\n";
  if (cycle.jvm_exits_first) text += "  the JVM exits first\n";
  return text;
}

}  // namespace jvmbpf::stress
