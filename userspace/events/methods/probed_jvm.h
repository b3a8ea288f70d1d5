#pragma once

#include <optional>

#include "userspace/events/event_source.h"
#include "userspace/events/methods/probe_table.h"

namespace jvmbpf {

class AgentLink;

// One JVM's method probes during a recording, and what the user is told about them.
class ProbedJvm {
 public:
  ProbedJvm(Pid pid, std::span<const EventRequest> requests, Session& session)
      : pid_(pid), requests_(requests), session_(session) {}

  // In each round. `link` is null while the JVM has no agent.
  void follow(AgentLink* link, Batch& batch);
  void read_counts(Batch& batch);
  void stop_counting();
  void finish(Batch& batch);

  [[nodiscard]] std::span<const MethodTimes> methods() const;
  // Null if there is none.
  const MethodTimes* method_in(std::size_t slot);
  [[nodiscard]] Nanos on_our_clock(std::int64_t jvm_time) const;

 private:
  Result<void> ask_agent(AgentLink& link);
  void tell_news(Batch& batch);
  void tell(const std::string& text, Batch& batch) const;

  Pid pid_;
  std::span<const EventRequest> requests_;
  Session& session_;
  bool has_asked_ = false;
  std::optional<ProbeTable> table_;
  Nanos clock_offset_ = 0;
  std::uint32_t conditions_told_ = 0;
  std::size_t methods_told_ = 0;
  std::uint64_t unreported_ = 0;
};

Error would_deoptimise(Pid pid);

}  // namespace jvmbpf
