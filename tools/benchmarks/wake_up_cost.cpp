// What the programs that find wakers and lock holders add to a wake-up.
#include <bpf/bpf.h>

#include <filesystem>
#include <set>

#include "base/file.h"
#include "tools/benchmarks/benchmarks.h"

namespace jvmbpf::bench {
namespace {

// By the kernel's own count. That includes a reading of the clock, and the few waits that are
// picked.
double microseconds_a_wake_up(const Child& recorder) {
  std::set<std::uint32_t> ids;
  for (const auto& file :
       std::filesystem::directory_iterator{proc_path(recorder.pid(), "fdinfo")}) {
    if (const auto text = read_file(file.path());
        text && text->find("prog_id:") != std::string::npos)
      ids.insert(static_cast<std::uint32_t>(sum_after(*text, "prog_id:")));
  }
  double sum = 0;
  for (const std::uint32_t id : ids) {
    const Fd program{bpf_prog_get_fd_by_id(id)};
    bpf_prog_info info{};
    std::uint32_t size = sizeof(info);
    if (bpf_obj_get_info_by_fd(program.get(), &info, &size) != 0) continue;
    const std::string_view name = info.name;
    if (name != "on_waking" && name != "on_handoff") continue;
    sum += static_cast<double>(info.run_time_ns) / static_cast<double>(info.run_cnt) / 1000;
  }
  if (!(sum > 0)) throw std::runtime_error("no program ran at a wake-up");
  return sum;
}

}  // namespace

void wake_up_cost(Effort effort, Results& results) {
  const Fd statistics_on{bpf_enable_stats(BPF_STATS_RUN_TIME)};
  const Child jvm = start_ready(Command{"taskset", "-c", "0"} +
                                java_main(default_jdk(), "workloads.Holders") + Command{"turns"});
  for (int round = 0; round < effort.rounds(3); ++round) {
    for (const std::string other : {"", "http", "lock"}) {
      Recorder recorder{Command{"-p", jvm.pid_text(), "-e", "wall"} +
                        (other.empty() ? Command{} : Command{"-e", other})};
      pause_for(effort.seconds(4, 1));
      results.add({"with wall" + (other.empty() ? "" : " and " + other),
                   microseconds_a_wake_up(recorder.child()), "µs"});
      recorder.stop();
    }
  }
  if (!effort.quick) results.require_at_most("with wall", 0.3);
}

}  // namespace jvmbpf::bench
