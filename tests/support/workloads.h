#pragma once

#include <sched.h>

#include <string>

#include "tests/support/child.h"
#include "tests/support/jdk.h"
#include "tests/support/paths.h"

// tests/workloads/README.md lists the workloads and their right profiles.
namespace jvmbpf::test {

inline Command java_main(const Jdk& jdk, const std::string& main_class, const Command& flags = {},
                         const std::string& directory = workloads_dir()) {
  return Command{jdk.java()} + flags + Command{"-cp", directory + "/classes", main_class};
}

// `names` is a list with commas. It runs until finish(), or until its Child is destroyed.
inline Command java_workload(const Jdk& jdk, const std::string& names, const Command& flags = {},
                             const std::string& directory = workloads_dir()) {
  return java_main(jdk, "workloads.Main", flags, directory) + Command{names};
}

inline Command short_lived_jvm(const Jdk& jdk) { return java_main(jdk, "workloads.ShortLived"); }

// To put before a command.
inline Command on_one_cpu() { return {"taskset", "-c", std::to_string(::sched_getcpu())}; }

// Likewise. Some hosts' kernels report no event while certain of their own tasks are on a CPU. For
// a test that needs every one, a spinner in real time keeps those off its CPU.
inline Command in_real_time(int priority) { return {"chrt", "--rr", std::to_string(priority)}; }

// Has a Java workload print its findings and exit.
inline Outcome finish(Child& workload) {
  workload.send_line("stop");
  return workload.wait();
}

inline Command native_workload(const std::string& mode, double cpu_seconds = 60) {
  return {workloads_dir() + "/native_workload", mode, std::to_string(cpu_seconds)};
}

}  // namespace jvmbpf::test
