#pragma once

#include <absl/container/flat_hash_set.h>

#include <deque>
#include <optional>

#include "bpf/sampler_abi.h"
#include "symbolizer/stitch/audit.h"
#include "symbolizer/stitch/stitcher.h"
#include "userspace/batch/batch.h"
#include "userspace/batch/held_files.h"
#include "userspace/runtimes/hotspot/agent/agent_link.h"

namespace jvmbpf {

// Brings one JVM's signalled samples together with its agent's answers. On the reader thread.
class JvmAgent {
 public:
  JvmAgent(Pid pid, AgentOptions options, FrameTable& frames);

  // Keeps the sample until its Java frames have come.
  void await_frames(StagedSample sample, const sample_record& header);
  // Notes a finished walk, to be compared with its answer.
  void await_audit(const StagedSample& sample, const sample_record& header);
  // Reads the channel, and adds to the batch the samples that need wait no longer: at the end, all.
  void poll(Batch& batch, bool at_end);

  [[nodiscard]] const AgentLink& link() const { return link_; }
  [[nodiscard]] AgentLink& link() { return link_; }
  // Null until the agent is on.
  [[nodiscard]] AgentNamer* namer() { return namer_ ? &*namer_ : nullptr; }
  [[nodiscard]] const AuditScore& score() const { return score_; }

 private:
  struct Waiting {
    Question question;
    bool in_system_call;
    bool only_audit;
    StagedSample sample;
  };
  void add_waiting(StagedSample sample, const sample_record& header, bool only_audit);
  [[nodiscard]] bool is_java(const Site& site) const;
  [[nodiscard]] std::vector<FrameId> walked_java_frames(const StagedSample& sample) const;
  void audit(const Waiting& waiting, const AgentAnswer& answer);
  [[nodiscard]] bool lacks_delayed_names(const NamedStack& java) const;
  void complete(Waiting& waiting, const AgentAnswer* answer);

  FrameTable& frames_;
  AgentLink link_;
  std::optional<AgentNamer> namer_;
  Stitcher<Site> stitcher_;
  AuditScore score_;
  absl::flat_hash_set<FrameId> asked_for_;  // The agent has been asked to name their classes.
  Nanos asked_since_ = 0;
  std::deque<Waiting> waiting_;
  std::size_t waiting_sites_ = 0;
  // Waiting samples and native roots point at these, for longer than the pipeline would keep them.
  HeldFiles files_;
  Nanos latest_question_ = 0;
  Nanos next_cleaning_ = 0;
};

}  // namespace jvmbpf
