#include "tools/benchmarks/benchmarks.h"

#include <absl/strings/str_split.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <thread>

#include "base/clock.h"
#include "base/file.h"
#include "tests/support/must.h"

namespace jvmbpf::bench {

void pause_for(double seconds) {
  std::this_thread::sleep_for(std::chrono::duration<double>{seconds});
}

double seconds_taken(const std::function<void()>& work) {
  const Nanos start = now();
  work();
  return static_cast<double>(now() - start) / kSecond;
}

double complete_percent(const RecordingFacts& facts) {
  if (facts.samples == 0) throw std::runtime_error("the recording has no samples");
  return 100.0 * static_cast<double>(facts.complete) / static_cast<double>(facts.samples);
}

double file_size(const std::string& path) {
  return static_cast<double>(std::filesystem::file_size(path));
}

double resident_megabytes(const Child& process) {
  return sum_after(must(read_file(proc_path(process.pid(), "status"))), "VmRSS:") * 1024 /
         kMegabyte;
}

double resident_bytes_of_bpf_maps(const Child& process) {
  const std::string mappings = must(read_file(proc_path(process.pid(), "smaps")));
  double kilobytes = 0;
  for (auto at = mappings.find("bpf-map"); at != std::string::npos;
       at = mappings.find("bpf-map", at + 1)) {
    kilobytes += std::strtod(mappings.c_str() + mappings.find("\nRss:", at) + 5, nullptr);
  }
  return kilobytes * 1024;
}

double all_cpu_seconds(const Child& recorder, std::span<const Child> jvms) {
  const auto for_each_thread = [](Pid pid, const auto& visit) {
    std::error_code gone;
    for (const auto& task : std::filesystem::directory_iterator{proc_path(pid, "task"), gone}) {
      visit([&](const char* name) {
        std::ifstream file{task.path() / name};
        return file;
      });
    }
  };
  Nanos time = recorder.cpu_time();
  for_each_thread(recorder.pid(), [&](const auto& open) {
    std::ifstream children = open("children");
    clockid_t clock{};
    for (pid_t child = 0; children >> child;) {
      if (::clock_getcpuclockid(child, &clock) == 0) time += now(clock);
    }
  });
  for (const Child& jvm : jvms) {
    for_each_thread(jvm.pid(), [&](const auto& open) {
      std::string name;
      Nanos ran = 0;
      if (open("comm") >> name && name == "jvmbpf-agent" && open("schedstat") >> ran) time += ran;
    });
  }
  const std::string status = must(read_file(proc_path(recorder.pid(), "stat")));
  const std::vector<std::string> fields = absl::StrSplit(status.substr(status.rfind(')') + 2), ' ');
  const double ticks_of_ended_children = std::stod(fields.at(13)) + std::stod(fields.at(14));
  return static_cast<double>(time) / kSecond +
         ticks_of_ended_children / static_cast<double>(::sysconf(_SC_CLK_TCK));
}

double sum_after(const std::string& text, const std::string& key) {
  auto at = text.find(key);
  if (at == std::string::npos) throw std::runtime_error("no " + key + " in " + text);
  double sum = 0;
  for (; at != std::string::npos; at = text.find(key, at + 1)) {
    sum += std::strtod(text.c_str() + at + key.size(), nullptr);
  }
  return sum;
}

Child start_javac(Effort effort, const Command& flags) {
  Child jvm = start_ready(java_workload(default_jdk(), "javac", flags) + Command{"3600"});
  pause_for(effort.seconds(5, 0));
  return jvm;
}

Command crowd_command(int threads, int classes, const Command& flags) {
  return java_main(default_jdk(), "workloads.Crowd", flags) +
         Command{std::to_string(threads), std::to_string(classes)};
}

}  // namespace jvmbpf::bench
