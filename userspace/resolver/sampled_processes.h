#pragma once

#include <functional>
#include <memory>
#include <set>
#include <vector>

#include "userspace/resolver/labeller.h"
#include "userspace/resolver/process_code.h"
#include "userspace/tracker/process_budgets.h"

namespace jvmbpf {

// The processes that have been sampled or adopted: keeps each up to date with the source's events,
// finds its runtimes, and forgets it when it has ended. The reader thread's.
class SampledProcesses {
 public:
  // `cgroup_hierarchy` is the Labeller's.
  SampledProcesses(Source& source, ProcessCode& code, std::vector<RuntimeKind> runtimes,
                   std::uint32_t cgroup_hierarchy);

  // Gets ready for a process that may have had no sample, and puts it in the recording.
  ProcessImage& adopt(Pid pid, Batch& batch);
  // Only tells the kernel side of it.
  void expect(Pid pid, Batch& batch);
  // Tells it again of those with frames on the heap, if it has had to forget all processes.
  void expect_withdrawn();
  // Those that have not ended. `visit` must adopt none.
  void for_each(const std::function<void(ProcessImage&)>& visit);
  void for_each_with_runtime(
      const std::function<void(const std::shared_ptr<SampledProcess>&)>& visit) const;
  // Tells of each process, in the target or not, that was forked or has mapped a file of code.
  void watch_new_code(std::function<void(Pid)> watcher) {
    code_watchers_.push_back(std::move(watcher));
  }

  // Whether that is the file of a runtime that keeps its frames on the heap.
  [[nodiscard]] bool has_heap_frames(std::string_view path) const;
  // Processes, in the target or not, that have come by such a one since the last call.
  std::vector<Pid> take_new_with_heap_frames();

  // Before each group of samples, once all of them have been taken.
  void begin_round(Batch& batch);
  // The one that a sample was taken in, with its `sampled`. `identity` is as for ProcessTable.
  ProcessImage& image_of(const sample_record& sample, std::uint64_t identity, Batch& batch);
  [[nodiscard]] ProcessBudgets& budgets() { return budgets_; }

  // About once a second: forgets what has ended.
  void sweep(Nanos time, Batch& batch);
  // After the last sample.
  void finish(Batch& batch);
  // Since the last call.
  CodeChanges take_code_changes() { return std::exchange(code_changes_, {}); }

 private:
  void follow_events(Batch& batch);
  SampledProcess& catch_up(ProcessImage& image, Pid task, Batch& batch);
  // The same, for one that is part of the recording from now on.
  SampledProcess& include(ProcessImage& image, Pid task, Batch& batch);
  void note_new_code(const SidebandEvent& event);
  // Null if the file is no runtime's.
  [[nodiscard]] const RuntimeKind* runtime_in(std::string_view path) const;
  void look_for_runtimes(ProcessImage& image, Pid task);
  void open_runtime(const RuntimeKind& kind, ProcessImage& image, Mapping& mapping, Pid task);
  static void retire(ProcessImage& image, Batch& batch);

  Source& source_;
  ProcessCode& code_;
  const std::vector<RuntimeKind> runtimes_;
  ProcessTable processes_;
  Labeller labeller_;
  ProcessBudgets budgets_;
  std::vector<std::weak_ptr<SampledProcess>> with_runtime_;
  std::vector<std::function<void(Pid)>> code_watchers_;
  std::set<Pid> new_with_heap_frames_;
  CodeChanges code_changes_;
  std::uint64_t next_key_ = 1;
  std::uint64_t round_ = 0;
  std::uint64_t generation_ = 0;  // Of the entries, at the last expect_withdrawn().
};

}  // namespace jvmbpf
