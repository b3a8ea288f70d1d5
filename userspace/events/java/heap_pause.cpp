#include "userspace/events/java/heap_pause.h"

#include <algorithm>
#include <filesystem>
#include <thread>

#include "base/clock.h"
#include "base/file.h"
#include "userspace/system/procfs.h"

namespace jvmbpf {
namespace {

bool holds_by(Nanos deadline, const std::function<bool()>& condition) {
  while (!condition()) {
    if (now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds{1});
  }
  return true;
}

// A safepoint does not stop them all: some go on copying objects until their phase is over.
bool await_idle_collector(Pid pid, Nanos deadline) {
  constexpr int kIdleLooks = 3;
  std::vector<std::string> files;
  std::error_code ended;
  for (std::filesystem::directory_iterator task{proc_path(pid, "task"), ended}; task != end(task);
       task.increment(ended)) {
    const auto name = read_file(task->path() / "comm");
    if (name &&
        std::ranges::any_of(std::array{"ZWorker", "XWorker", "ZDriver", "XDriver", "Shenandoah"},
                            [&](const char* start) { return name->starts_with(start); }))
      files.push_back(task->path() / "status");
  }
  const auto sleeps = [](const std::string& file) {
    const auto status = read_file(file);
    return status && status->find("\nState:\tS") != std::string::npos;
  };
  int looks = 0;
  return holds_by(deadline, [&] {
    looks = std::ranges::all_of(files, sleeps) ? looks + 1 : 0;
    return looks == kIdleLooks;
  });
}

}  // namespace

HeapPause with_heap_paused(Pid pid, AgentLink& agent, Nanos longest,
                           const std::function<void(Nanos deadline)>& work) {
  constexpr Nanos kPatience = 10 * kSecond;
  const channel::Control* control = agent.control();
  if (control == nullptr) return {};
  HeapPause pause;
  agent.ask_for_pause(longest);
  if (holds_by(now() + kPatience,
               [&] { return control->is_paused != 0 || control->pause_length != 0; })) {
    const Nanos deadline = now() + longest - longest / 10;
    if (control->is_paused != 0 && await_idle_collector(pid, deadline)) {
      work(deadline);
      pause.covered_work = control->is_paused != 0;
    }
  }
  agent.ask_for_pause(0);
  holds_by(now() + kPatience, [&] { return control->pause_length != 0; });
  pause.length = std::max<Nanos>(control->pause_length, 0);
  return pause;
}

}  // namespace jvmbpf
