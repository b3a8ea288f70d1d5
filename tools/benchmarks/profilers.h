#pragma once

#include <optional>

#include "tools/benchmarks/benchmarks.h"

namespace jvmbpf::bench {

// Profile `process` while `work` runs, and count the samples of one thread.
struct Job {
  const Child& process;
  std::string thread;
  int hz = 0;
  std::function<void()> work;
  // What a complete stack has: for jvmbpf a pattern, and for perf a function.
  std::string managed_root = "java*lang*Thread.run", native_root = "start_thread";
};

struct Tally {
  double samples = 0;
  double complete = 0;  // Reaching the thread's first frame, through its Java frames.
  double file_bytes = 0;
  double samples_in_file = 0;  // Of all threads.

  [[nodiscard]] std::optional<double> complete_percent() const {
    return samples > 0 ? std::optional{100 * complete / samples} : std::nullopt;
  }
};

struct Profiler {
  std::string name;
  std::function<Tally(const Job&)> profile;
  Command jvm_flags{};
  int highest_hz = 100'000;
};

constexpr const char* kFloorName = "an empty BPF program";
constexpr const char* kPerfName = "perf record -g";
constexpr const char* kJvmbpfName = "jvmbpf";

// These two take no samples of the JVM.
Profiler empty_bpf_program();
Profiler jvmbpf_on_another_cgroup();

// jvmbpf in each mode, and the peers that are installed.
std::vector<Profiler> all_profilers();

}  // namespace jvmbpf::bench
