// The host can finish the walk of a process that the kernel side has not heard of, but for frames
// on the heap, which have moved on by then. So such processes are made known before their first
// sample.

#include "userspace/events/event_source.h"

namespace jvmbpf {
namespace {

class EarlyAdoption final : public Collector {
 public:
  explicit EarlyAdoption(Session& session) : session_(session) {}

  Result<void> start(Batch& batch) override {
    if (session_.target.kind() == TARGET_PROCESSES) return {};  // Those are adopted anyway.
    for (const Pid pid : all_pids()) {
      // Reading the mappings of all would cost a machine that has no such process.
      if (session_.processes.has_heap_frames(read_program_path(pid))) adopt(pid, batch);
    }
    return {};
  }

  void each_round(Batch& batch) override {
    for (const Pid pid : session_.processes.take_new_with_heap_frames()) adopt(pid, batch);
  }

 private:
  void adopt(Pid pid, Batch& batch) {
    if (session_.target.includes(pid)) session_.processes.adopt(pid, batch);
  }

  Session& session_;
};

}  // namespace

std::unique_ptr<Collector> make_early_adoption(Session& session) {
  return std::make_unique<EarlyAdoption>(session);
}

}  // namespace jvmbpf
