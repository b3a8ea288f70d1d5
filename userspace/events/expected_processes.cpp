// The host can finish the walk of a process that the kernel side has not heard of, but for frames
// on the heap, which have moved on by then. So such processes are made known before their first
// sample.

#include "userspace/events/event_source.h"

namespace jvmbpf {
namespace {

class ExpectedProcesses final : public Collector {
 public:
  explicit ExpectedProcesses(Session& session) : session_(session) {}

  Result<void> start(Batch& batch) override {
    // Those of another target are adopted anyway.
    if (!walks_in_kernel() || session_.target.kind() == TARGET_PROCESSES) return {};
    for (const Pid pid : all_pids()) {
      // Reading the mappings of all would cost a machine that has no such process.
      if (session_.processes.has_heap_frames(read_program_path(pid))) expect(pid, batch);
    }
    return {};
  }

  void each_round(Batch& batch) override {
    const std::vector<Pid> pids = session_.processes.take_new_with_heap_frames();
    if (!walks_in_kernel()) return;
    for (const Pid pid : pids) expect(pid, batch);
    session_.processes.expect_withdrawn();
  }

 private:
  [[nodiscard]] bool walks_in_kernel() const {
    const auto bpf = session_.source.bpf();
    return bpf && bpf->config.copies_by_perf == 0;
  }

  void expect(Pid pid, Batch& batch) {
    if (session_.target.includes(pid)) session_.processes.expect(pid, batch);
  }

  Session& session_;
};

}  // namespace

std::unique_ptr<Collector> make_expected_processes(Session& session) {
  return std::make_unique<ExpectedProcesses>(session);
}

}  // namespace jvmbpf
