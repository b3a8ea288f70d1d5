#pragma once

#include <absl/container/flat_hash_map.h>

#include <memory>
#include <optional>
#include <string>

#include "symbolizer/hotspot/running_jvm.h"
#include "symbolizer/hotspot/thread_names.h"
#include "userspace/batch/thread_naming.h"
#include "userspace/runtimes/hotspot/agent/api_spans.h"
#include "userspace/runtimes/hotspot/timers/tick_stacks.h"
#include "userspace/runtimes/hotspot/timers/tick_weights.h"
#include "userspace/system/inner_threads.h"

namespace jvmbpf {

// One JVM that is sampled by its agent's CPU timers. The references must outlive it.
class TimedJvm {
 public:
  // Starts to connect, and returns at once.
  TimedJvm(Pid pid, Nanos period, std::uint32_t max_depth, MappedFiles& files, FrameTable& frames);
  TimedJvm(const TimedJvm&) = delete;  // Its members refer to each other.

  // Adds what the agent has published. Call it ten times a second or more.
  void poll(Batch& batch);
  // Adds what is left, and turns the agent off.
  void finish(Batch& batch);

  [[nodiscard]] bool is_sampled() const { return stacks_.has_value(); }
  [[nodiscard]] bool has_exited() const;
  // Why it is not sampled, or no longer.
  [[nodiscard]] const std::optional<Error>& failure() const { return failure_; }

 private:
  void begin_sampling(Batch& batch);
  void open_from_outside();
  void add_ticks(Batch& batch);
  void add_unseen_time(Nanos time, Batch& batch);
  std::shared_ptr<ThreadSlot> thread_of(std::uint32_t inner_tid, const channel::Tick* tick,
                                        Batch& batch);
  void fail(const Error& cause);

  const Pid pid_;
  const Nanos period_;
  const std::uint32_t max_depth_;
  MappedFiles& files_;
  FrameTable& frames_;
  Result<Fd> handle_;
  std::optional<AgentLink> link_;
  std::optional<Error> failure_;

  // Where ptrace is restricted these are absent, and threads have the kernel's names.
  std::optional<RunningJvm> outside_;
  std::optional<JavaThreadNames> thread_names_;
  std::optional<TickStacks> stacks_;

  Process description_;
  std::shared_ptr<ProcessSlot> slot_ = std::make_shared<ProcessSlot>();
  InnerThreads inner_threads_;
  absl::flat_hash_map<std::uint32_t, SampledThread> threads_;
  ApiSpanReader spans_;
  std::uint32_t lost_ticks_ = 0;
  Nanos next_cleaning_ = 0;
  TickWeights weights_;
  Nanos first_cpu_time_ = 0, last_cpu_time_ = 0;
};

}  // namespace jvmbpf
