// What the recorder and its agent use.
#include <bpf/bpf.h>

#include <cstdlib>
#include <thread>

#include "tests/support/must.h"
#include "tools/benchmarks/benchmarks.h"

namespace jvmbpf::bench {
namespace {

unsigned core_count() { return std::thread::hardware_concurrency(); }

std::vector<Child> javac_on_every_core(Effort effort) {
  std::vector<Child> jvms;
  while (jvms.size() + 1 < core_count()) jvms.push_back(start_javac({.quick = true}));
  jvms.push_back(start_javac(effort));
  return jvms;
}

struct TrackedMemory {
  double method_ids;  // Among HotSpot's internal memory, with an array of them for each class.
  double tracking;    // It grows with each block that it tracks.
};

TrackedMemory tracked_megabytes(const Child& jvm) {
  const std::string summary =
      output_of({default_jdk().tool("jcmd"), jvm.pid_text(), "VM.native_memory", "scale=KB"});
  const auto reserved = [&](const std::string& kind) {
    return sum_after(summary, kind + " (reserved=") * 1024 / kMegabyte;
  };
  return {reserved(" Internal") + reserved(" Class"), reserved("Native Memory Tracking")};
}

constexpr const char* kStartCpu = "in the first 3 s";
constexpr const char* kLaterCpu = "after that";

void add_cpu_of_a_recording(Effort effort, std::span<const Child> jvms, Results& results) {
  const Nanos start = now();
  Recorder recorder{{"-a", "-F", "99"}};
  pause_for(3 - static_cast<double>(now() - start) / kSecond);
  const double first = all_cpu_seconds(recorder.child(), jvms);
  const double seconds = seconds_taken([&] { pause_for(effort.seconds(20, 2)); });
  const double later = all_cpu_seconds(recorder.child(), jvms) - first;
  recorder.stop();
  results.add({kStartCpu, first, "s"});
  results.add({kLaterCpu, 100 * later / seconds / core_count(), "% of the machine",
               complete_percent(recorder.facts())});
}

// Each round has new ones, so that none has an agent yet.
void add_cpu_beside(const Command& command, Effort effort, Results& results) {
  for (int round = 0; round < effort.rounds(3); ++round) {
    std::vector<Child> jvms;
    while (jvms.size() < core_count()) jvms.push_back(start_ready(command + Command{"3600"}));
    pause_for(effort.seconds(30, 0));
    add_cpu_of_a_recording(effort, jvms, results);
  }
}

}  // namespace

void recorder_cpu(Effort effort, Results& results) {
  add_cpu_beside(java_workload(default_jdk(), "javac"), effort, results);
  results.require_at_most(kStartCpu, 0.3);
  results.require_at_most(kLaterCpu, 0.5);
}

void recorder_cpu_beside_servers(Effort effort, Results& results) {
  const std::string classes = workloads_dir() + "/classes:/usr/share/java/h2.jar";
  add_cpu_beside({default_jdk().java(), "-cp", classes, "workloads.Main", "server"}, effort,
                 results);
  results.require_at_most(kLaterCpu, 0.2);
}

// The two record the same JVMs at the same time. Most code is decoded in the first seconds.
void inlining_cost(Effort effort, Results& results) {
  const auto jvms = javac_on_every_core(effort);
  const auto start = [](bool infers) {
    if (!infers) ::setenv("JVMBPF_NEXT_PC_DESC", "1", 1);
    Recorder recorder{{"-a", "-F", "99", "--java", "outside"}};
    ::unsetenv("JVMBPF_NEXT_PC_DESC");
    return recorder;
  };
  for (int round = 0; round < effort.rounds(4); ++round) {
    const bool first_infers = round % 2 == 0;
    Recorder first = start(first_infers), second = start(!first_infers);
    const auto used = [&](bool infers) {
      return static_cast<double>((infers == first_infers ? first : second).child().cpu_time());
    };
    pause_for(effort.seconds(10, 2));
    const double plain_before = used(false), inferring_before = used(true);
    pause_for(effort.seconds(20, 2));
    results.add({"in the first 30 s", used(true) / used(false), "× by the next PcDesc"});
    results.add({"from 10 to 30 s", (used(true) - inferring_before) / (used(false) - plain_before),
                 "× by the next PcDesc"});
    first.stop();
    second.stop();
  }
  results.require_at_most("in the first 30 s", 1.1);
  results.require_at_most("from 10 to 30 s", 1.1);
}

void recorder_memory(Effort effort, Results& results) {
  std::vector<Child> others;
  for (const char* names : {"javac", "allocate", "socket", "dispatch", "inflate"}) {
    others.push_back(start_ready(java_workload(default_jdk(), names) + Command{"3600"}));
  }
  for (int i = 0; i < 200; ++i) others.emplace_back(Command{"sleep", "3600"});
  others.emplace_back(Command{"sh", "-c", R"(while "$@" >/dev/null; do :; done)", "sh"} +
                      native_workload("spin", 0.02));

  Recorder recorder{{"-a"}};
  pause_for(effort.seconds(120, 3));
  results.add({"resident early on", resident_megabytes(recorder.child()), "MB"});
  pause_for(effort.seconds(600, 3));
  results.add({"resident after the churn",
               resident_megabytes(recorder.child()),
               "MB",
               {},
               "resident early on"});
  const double counted_twice = resident_bytes_of_bpf_maps(recorder.child());
  recorder.stop();

  const RecordingFacts facts = recorder.facts();
  results.add({"BPF maps", facts.bpf_map_bytes / kMegabyte, "MB"});
  results.add({"peak with BPF maps",
               (facts.peak_rss_bytes + facts.bpf_map_bytes - counted_twice) / kMegabyte, "MB",
               complete_percent(facts)});
  results.require_at_most("peak with BPF maps", 60);
  results.require_at_most("growth over the churn", results.ratio("resident after the churn"), 1.05);
}

void memory_beside_forks(Effort effort, Results& results) {
  Recorder recorder{{"-a"}};
  const Child forks{{"sh", "-c", "while :; do (:); /bin/true; done"}};
  // The ring has its pages from the start, though they show as ours only once they are read.
  const auto megabytes = [&] {
    return resident_megabytes(recorder.child()) -
           resident_bytes_of_bpf_maps(recorder.child()) / kMegabyte;
  };
  pause_for(effort.seconds(5, 1));
  results.add({"resident after 5 s", megabytes(), "MB"});
  pause_for(effort.seconds(55, 1));
  results.add({"after a minute", megabytes(), "MB", {}, "resident after 5 s"});
  recorder.stop();
  results.require_at_most("growth", results.ratio("after a minute"), 1.05);
}

void agent_memory(Effort effort, Results& results) {
  // With no compiler and a heap that is all resident, the JVM's own memory stands still.
  const Command steady = {"-Xint", "-Xms128m", "-Xmx128m", "-XX:+AlwaysPreTouch",
                          "-XX:NativeMemoryTracking=summary"};
  for (int round = 0; round < effort.rounds(3); ++round) {
    const Child jvm = start_ready(crowd_command(20, 10'000, steady));
    const TrackedMemory before = tracked_megabytes(jvm);
    const double resident_before = resident_megabytes(jvm);
    Recorder recorder{{"-p", jvm.pid_text(), "-F", "997", "--java", "agct"}};
    pause_for(effort.seconds(20, 2));
    const double growth = resident_megabytes(jvm) - resident_before;
    const TrackedMemory after = tracked_megabytes(jvm);
    const double method_ids = after.method_ids - before.method_ids;
    const double tracking = after.tracking - before.tracking;
    recorder.stop();

    const RecordingFacts facts = recorder.facts();
    if (!facts.process(jvm.pid()).agent) throw std::runtime_error("the agent wasn't loaded");
    results.add({"the agent", growth - method_ids - tracking, "MB", complete_percent(facts)});
    results.add({"method ids for 10,000 classes", method_ids, "MB"});
    results.add({"memory tracking, which only this measurement has", tracking, "MB"});
  }
  results.require_at_most("the agent", 2);
}

void start_and_stop(Effort effort, Results& results) {
  const Child jvm = start_javac(effort);
  for (int round = 0; round < effort.rounds(7); ++round) {
    std::optional<Recorder> recorder;
    const double starting = seconds_taken([&] { recorder.emplace(Command{"-a"}); });
    pause_for(effort.seconds(3, 1));
    const double stopping = seconds_taken([&] { recorder->stop(); });
    results.add({"from the command to sampling", starting, "s"});
    results.add({"from Ctrl-C to the exit", stopping, "s", complete_percent(recorder->facts())});
  }
  results.require_at_most("from the command to sampling", 0.5);
  results.require_at_most("from Ctrl-C to the exit", 1);
}

void recording_size(Effort effort, Results& results) {
  const Fd statistics_on{bpf_enable_stats(BPF_STATS_RUN_TIME)};
  if (!statistics_on) throw_errno("cannot turn on BPF's run-time statistics");
  for (int round = 0; round < effort.rounds(3); ++round) {
    const Child jvm = start_javac(effort);
    Recorder recorder{{"-p", jvm.pid_text(), "-F", "997"}};
    pause_for(effort.seconds(60, 3));
    const double bpf_nanos = sum_after(
        output_of({"sh", "-c", "cat /proc/$0/fdinfo/*; true", recorder.child().pid_text()}),
        "run_time_ns:");
    recorder.stop();

    const RecordingFacts facts = recorder.facts();
    const auto samples = static_cast<double>(facts.samples);
    results.add({"the recording", file_size(recorder.file()) / samples, "bytes a sample",
                 complete_percent(facts)});
    results.add({"time in BPF programs", bpf_nanos / kMicrosecond / samples, "µs a sample"});
  }
  results.require_at_most("the recording", 25);
}

void lost_samples(Effort effort, Results& results) {
  const auto jvms = javac_on_every_core(effort);
  double all_lost = 0;
  for (int round = 0; round < effort.rounds(3); ++round) {
    Recorder recorder{{"-a", "-F", "9999"}};
    pause_for(effort.seconds(20, 2));
    recorder.stop();

    const RecordingFacts facts = recorder.facts();
    double lost = 0;
    for (const auto& [cause, count] : facts.lost) lost += static_cast<double>(count);
    results.add({"lost", lost, "samples"});
    results.add({"kept", static_cast<double>(facts.samples) / facts.duration_s / core_count(),
                 "a second on each core", complete_percent(facts)});
    all_lost += lost;
  }
  results.require_at_most("the number lost in all rounds", all_lost, 0);
}

void ring_replay(Effort effort, Results& results) {
  constexpr double kHertz = 99;
  constexpr double kCoresWanted = 1024;
  const Child jvm = start_javac(effort);
  for (int round = 0; round < effort.rounds(3); ++round) {
    const std::string costs = output_of({build_path("tools/benchmarks/ring_replay/ring_replay"),
                                         jvm.pid_text(), std::to_string(effort.seconds(10, 2))});
    const double each = sum_after(costs, "cpu_ns=") / kMicrosecond / sum_after(costs, "samples=");
    results.add({"CPU of both threads", each, "µs a sample"});
    results.add(
        {"busy cores that one core of ours keeps up with", 1e6 / each / kHertz, "at 99 Hz"});
  }
  results.require_at_most("CPU of both threads", 1e6 / kCoresWanted / kHertz);
}

}  // namespace jvmbpf::bench
