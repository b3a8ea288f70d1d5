#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "tests/support/recorder.h"
#include "tests/support/workloads.h"
#include "tools/benchmarks/results.h"

namespace jvmbpf::bench {

using namespace jvmbpf::test;

// A quick run shows that a benchmark works. Its figures are too rough to publish.
struct Effort {
  bool quick = false;

  [[nodiscard]] int rounds(int full) const { return quick ? 1 : full; }
  [[nodiscard]] double seconds(double full, double brief) const { return quick ? brief : full; }
};

void time_stolen(Effort effort, Results& results);
void time_stolen_by_depth(Effort effort, Results& results);
void time_stolen_from_python(Effort effort, Results& results);
void time_stolen_outside_cgroup(Effort effort, Results& results);
void perf_copy_cost(Effort effort, Results& results);
void peers_on_javac(Effort effort, Results& results);
void recorder_cpu(Effort effort, Results& results);
void recorder_cpu_beside_servers(Effort effort, Results& results);
void inlining_cost(Effort effort, Results& results);
void recorder_memory(Effort effort, Results& results);
void memory_beside_forks(Effort effort, Results& results);
void agent_memory(Effort effort, Results& results);
void start_and_stop(Effort effort, Results& results);
void recording_size(Effort effort, Results& results);
void lost_samples(Effort effort, Results& results);
void ring_replay(Effort effort, Results& results);
void report_speed(Effort effort, Results& results);
void viewer_speed(Effort effort, Results& results);
void probe_cost(Effort effort, Results& results);
void switch_cost(Effort effort, Results& results);
void wake_up_cost(Effort effort, Results& results);
void virtual_thread_cost(Effort effort, Results& results);
void request_cost(Effort effort, Results& results);
void request_latency(Effort effort, Results& results);
void idle_thread_cost(Effort effort, Results& results);
void ledger_cost(Effort effort, Results& results);
void holder_search_time(Effort effort, Results& results);
void malloc_cost(Effort effort, Results& results);
void table_cost(Effort effort, Results& results);
void java_events_cost(Effort effort, Results& results);
void endless_watch(Effort effort, Results& results);
void history_query(Effort effort, Results& results);
void scaling(Effort effort, Results& results);

constexpr double kMegabyte = 1e6;

void pause_for(double seconds);
double seconds_taken(const std::function<void()>& work);
double complete_percent(const RecordingFacts& facts);
double file_size(const std::string& path);
double resident_megabytes(const Child& process);
// The part of that which is BPF maps. The ring is mapped twice, and counts so.
double resident_bytes_of_bpf_maps(const Child& process);
// So far, with that of its helper processes and of the agents' threads in `jvms`.
double all_cpu_seconds(const Child& recorder, std::span<const Child> jvms = {});
// The sum of the numbers that follow `key`, wherever it stands in `text`.
double sum_after(const std::string& text, const std::string& key);

// A JVM running javac, past its first and slowest compilations.
Child start_javac(Effort effort, const Command& flags = {});
Command crowd_command(int threads, int classes, const Command& flags = {});

}  // namespace jvmbpf::bench
