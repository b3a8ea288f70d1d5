#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "tools/benchmarks/benchmarks.h"

namespace jvmbpf::bench {
namespace {

struct Benchmark {
  std::string name;
  const char* title;
  void (*measure)(Effort, Results&);
};

const Benchmark kBenchmarks[] = {
    {"stolen", "Time taken from a thread that is 60 Java frames deep", time_stolen},
    {"depth", "The same beside perf alone, at 60 and 200 frames", time_stolen_by_depth},
    {"python", "The same, 30 frames deep in each Python", time_stolen_from_python},
    {"cgroup", "The same, for a process outside --cgroup", time_stolen_outside_cgroup},
    {"copy", "All that such a sample costs where perf copies the stack", perf_copy_cost},
    {"javac", "Each profiler on javac at 997 Hz", peers_on_javac},
    {"cpu", "The recorder's CPU at 99 Hz, with javac on every core", recorder_cpu},
    {"server", "The same with a warm server on every core", recorder_cpu_beside_servers},
    {"inlining", "What reading machine code adds beside javac", inlining_cost},
    {"memory", "The recorder's memory with 5 JVMs, 200 other processes and churn", recorder_memory},
    {"forks", "The recorder's memory beside a program that forks without end", memory_beside_forks},
    {"agent", "The agent's memory in a JVM", agent_memory},
    {"latency", "Starting and stopping", start_and_stop},
    {"size", "A recording of javac at 997 Hz", recording_size},
    {"report", "From a recording to a flame graph", report_speed},
    {"viewer", "The flame graph in a browser", viewer_speed},
    {"lost", "Samples lost at 9,999 Hz, with javac on every core", lost_samples},
    {"replay", "The ring traffic of javac, replayed as fast as it goes", ring_replay},
    {"probe", "What a method probe costs, while it is in and afterwards", probe_cost},
    {"switch", "What wall adds to a context switch", switch_cost},
    {"wakeup", "What wall and lock add to a wake-up", wake_up_cost},
    {"virtual", "100,000 virtual threads", virtual_thread_cost},
    {"http", "What http adds to a request, and to other system calls", request_cost},
    {"percentiles", "Requests of 20 ms from more clients than workers", request_latency},
    {"malloc", "What the hooks add to an unsampled call", malloc_cost},
    {"ledger", "The ledger of a JVM with 8 GB and 2,000 threads", ledger_cost},
    {"holders", "The search for holders beside 20 million other objects", holder_search_time},
    {"tables", "Unwind rules for a browser, beside those of a program with tables", table_cost},
    {"events", "What cpu, alloc and lock together cost javac", java_events_cost},
    {"idle", "The recorder's CPU for wall, with threads that never wake", idle_thread_cost},
    {"watch", "Half an hour of watch, with JVMs and processes coming and going", endless_watch},
    {"history", "Five minutes out of a day of files", history_query},
    {"scaling", "Ten times the processes, threads, classes or functions", scaling}};

struct Request {
  Effort effort;
  std::string json_file;
  std::vector<const Benchmark*> chosen;
};

std::optional<Request> parse_request(std::span<char*> words) {
  Request request;
  for (auto word = words.begin(); word != words.end(); ++word) {
    const std::string text = *word;
    const auto* named = std::ranges::find(kBenchmarks, text, &Benchmark::name);
    if (named != std::end(kBenchmarks)) {
      request.chosen.push_back(named);
    } else if (text == "--quick") {
      request.effort.quick = true;
    } else if (text == "--json" && word + 1 != words.end()) {
      request.json_file = *++word;
    } else {
      return std::nullopt;
    }
  }
  if (request.chosen.empty()) {
    for (const auto& benchmark : kBenchmarks) request.chosen.push_back(&benchmark);
  }
  return request;
}

int print_usage() {
  fmt::print(stderr, "Usage: sudo tools/bench [--quick] [--json FILE] [BENCHMARK...]\n\n");
  for (const auto& benchmark : kBenchmarks)
    fmt::print(stderr, "  {:8} {}\n", benchmark.name, benchmark.title);
  return 2;
}

// One benchmark's failure doesn't cost the figures of the others.
bool run_benchmarks(const Request& request) {
  bool all_met = true;
  std::vector<std::string> members = {fmt::format(R"("quick": {})", request.effort.quick)};
  for (const Benchmark* benchmark : request.chosen) {
    fmt::print("### {}\n\n", benchmark->title);
    std::fflush(stdout);
    try {
      Results results;
      benchmark->measure(request.effort, results);
      fmt::print("{}\n", results.markdown());
      members.push_back(fmt::format(R"("{}": {})", benchmark->name, results.json()));
      all_met &= results.all_met();
    } catch (const std::exception& failure) {
      fmt::print("**failed**: {}\n\n", failure.what());
      all_met = false;
    }
  }
  if (!request.json_file.empty()) {
    write_file(request.json_file, fmt::format("{{{}}}\n", fmt::join(members, ",\n ")));
  }
  return all_met;
}

}  // namespace
}  // namespace jvmbpf::bench

int main(int count, char** words) try {
  using namespace jvmbpf::bench;
  const auto request = parse_request({words + 1, words + count});
  if (!request) return print_usage();
  return run_benchmarks(*request) ? 0 : 1;
} catch (const std::exception& failure) {
  fmt::print(stderr, "bench: {}\n", failure.what());
  return 1;
}
