#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "symbolizer/hotspot/vm_structs.h"
#include "userspace/runtimes/hotspot/jvm_agent.h"
#include "userspace/runtimes/hotspot/jvm_options.h"

namespace jvmbpf {

// Decides how one JVM is profiled, starts its agent, and decides again if the agent fails or its
// audits go against the walk.
class JvmSupervisor {
 public:
  JvmSupervisor(Pid pid, const JvmOptions& options, FrameTable& frames)
      : pid_(pid), options_(options), frames_(frames) {}

  // It was seen starting, so an agent that only audits can wait.
  void spare_young_jvm();
  // One of these two is called, once. `vm` is null if the JVM's tables can't be read.
  void make_plan(const JvmFacts& facts, const VmStructs* vm, const Memory& memory);
  void do_without_java(const Error& cause);

  // As those of Runtime.
  void poll(Batch& batch);
  void deliver(StagedSample sample, const sample_record& header, Batch& batch);
  void finish(Batch& batch);
  void fill(process_entry& entry) const;
  void describe(Process& process) const;
  bool take_news() { return std::exchange(has_news_, false); }
  bool take_entry_outdated() { return std::exchange(entry_outdated_, false); }

  [[nodiscard]] bool has_plan() const { return plan_.has_value(); }
  // In `agct` the walk still finds the native root, and serves until the agent is ready.
  [[nodiscard]] bool allows_walks() const {
    return plan_ && plan_->mode != JavaMode::kOff && !walk_is_distrusted_;
  }
  [[nodiscard]] const JvmFacts& facts() const { return facts_; }
  [[nodiscard]] const AgentRequest& request() const { return request_; }
  // Null while it has no agent and gets none.
  [[nodiscard]] JvmAgent* agent() { return agent_ ? &*agent_ : nullptr; }

 private:
  void follow_agent();
  void do_without_agent(const Error& cause);
  [[nodiscard]] signal_mode wanted_signals() const;

  const Pid pid_;
  const JvmOptions options_;
  FrameTable& frames_;
  JvmFacts facts_;
  std::optional<JavaPlan> plan_;
  AgentRequest request_;
  std::optional<bool> attach_disabled_;  // As in AgentOptions.
  std::optional<JvmAgent> agent_;
  Nanos attach_at_ = 0;
  signal_mode signals_ = SIGNAL_NEVER;
  bool walk_is_distrusted_ = false;
  bool had_agent_ = false;
  AuditScore score_;
  std::vector<std::string> agent_notes_;
  bool entry_outdated_ = false;
  bool has_news_ = true;
};

}  // namespace jvmbpf
