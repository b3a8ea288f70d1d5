#pragma once

#include <memory>

#include "jvm-agent/probe_call.h"
#include "userspace/events/java/jvm_probes.h"
#include "userspace/events/jvms.h"

namespace jvmbpf {

struct AgentProbe;

// An event whose samples the agent makes with fire_probe(). Its AskAgent turns its feature on.
class AgentEvent : public EventSource {
 public:
  // `feature` is its bit in Control::granted.
  AgentEvent(Session& session, Event description, std::uint32_t feature)
      : session_(session), description_(std::move(description)), feature_(feature) {}

  // From the factory. All such events share one BPF program, and one uprobe in each JVM.
  Result<void> open(EventId id, std::initializer_list<channel::ProbeKind> kinds);

  [[nodiscard]] Event describe() const override { return description_; }
  Result<void> start(Batch& batch) override;
  void each_round(Batch& batch) override;
  void take(ProcessImage& image, const RawSample& input, StagedSample sample,
            Batch& batch) override;
  void stop() override;
  void finish(Nanos end, Batch& batch) override;
  [[nodiscard]] std::uint64_t map_bytes() const override;

 protected:
  // The sample's leaf is its newest Java frame, and its process is a JVM. The call's text ends in a
  // zero, and all else in it is as the JVM wrote it.
  virtual void take_call(ProcessImage& image, const channel::ProbeCall& call, StagedSample sample,
                         Batch& batch) = 0;

  // Has JDK 8's allocations outside the current TLAB come as kHeap calls, with a Klass* as `id`.
  void sample_tlabs(std::uint32_t interval);

  // Empty for a site that is not named yet.
  [[nodiscard]] std::string_view name_of(const Site& site) const;
  void drop_frames_below_java(StagedSample& sample) const;
  void add_leaf(StagedSample& sample, std::string_view label) const;

  Session& session_;

 private:
  std::optional<Result<JvmProbes::Points>> locate_agent(ProcessImage& image, Batch& batch) const;

  Event description_;
  std::uint32_t feature_;
  std::shared_ptr<AgentProbe> probe_;
  std::unique_ptr<JvmProbes> in_agents_;  // Only the first of these events has it.
  std::unique_ptr<JvmProbes> at_tlabs_;
};

// `[J` is `long[]`, and `Ljava/lang/String;` is `java.lang.String`.
std::string class_name_of_signature(std::string_view signature);
// The same of a name as the JVM keeps it, which is a signature only for an array.
inline std::string class_name_of_class(const std::string& name) {
  return class_name_of_signature(name.empty() || name.starts_with('[') ? name : "L" + name);
}

}  // namespace jvmbpf
