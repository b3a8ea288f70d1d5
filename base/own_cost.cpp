#include "base/own_cost.h"

#include <cstdlib>
#include <cstring>
#include <mutex>
#include <set>
#include <string>

#include "base/clock.h"
#include "base/file.h"

namespace jvmbpf {
namespace {

struct Helpers {
  std::mutex mutex;
  std::set<pid_t> running;
  Nanos earlier_cpu_time = 0;
};

// Never destroyed, since detached threads use it.
Helpers& helpers() {
  static auto* const all = new Helpers;
  return *all;
}

Nanos cpu_time_of_helper(pid_t pid) {
  clockid_t clock{};
  return ::clock_getcpuclockid(pid, &clock) == 0 ? now(clock) : 0;
}

std::uint64_t bytes_in_proc_file(const std::string& path, const char* key) {
  const auto text = read_file(path);
  const char* found = text ? std::strstr(text->c_str(), key) : nullptr;
  return found != nullptr ? std::strtoull(found + std::strlen(key), nullptr, 10) * 1024 : 0;
}

}  // namespace

void helper_has_started(pid_t pid) {
  const std::lock_guard lock{helpers().mutex};
  helpers().running.insert(pid);
}

void helper_has_ended(pid_t pid) {
  const std::lock_guard lock{helpers().mutex};
  helpers().running.erase(pid);
  helpers().earlier_cpu_time += cpu_time_of_helper(pid);
}

void add_helper_cpu_time(Nanos time) {
  const std::lock_guard lock{helpers().mutex};
  helpers().earlier_cpu_time += time;
}

Nanos own_cpu_time() {
  const std::lock_guard lock{helpers().mutex};
  Nanos time = now(CLOCK_PROCESS_CPUTIME_ID) + helpers().earlier_cpu_time;
  for (const pid_t pid : helpers().running) time += cpu_time_of_helper(pid);
  return time;
}

std::uint64_t own_peak_resident_bytes() {
  // getrusage's peak would count the program that ran before our exec.
  std::uint64_t bytes = bytes_in_proc_file("/proc/self/status", "\nVmHWM:");
  const std::lock_guard lock{helpers().mutex};
  for (const pid_t pid : helpers().running) {
    bytes +=
        bytes_in_proc_file(proc_path(static_cast<Pid>(pid), "smaps_rollup"), "\nPrivate_Dirty:");
  }
  return bytes;
}

}  // namespace jvmbpf
