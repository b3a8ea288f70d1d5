#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "userspace/record/event_table.h"

namespace jvmbpf {

// The events of one recording, each with its row of the table. An event's id is its place here.
class EventPlan {
 public:
  static Result<EventPlan> of(const EventOptions& options);

  [[nodiscard]] std::optional<EventId> first_that(EventTrait trait) const;
  [[nodiscard]] AgentRequest agent_request(const JvmFacts& jvm) const;

  Result<std::vector<std::unique_ptr<EventSource>>> make_events(Session& session) const;
  // All that starts before the recording does, in the order in which it must.
  [[nodiscard]] std::vector<std::unique_ptr<Collector>> make_helpers(Session& session) const;

 private:
  struct Planned {
    EventId id;
    EventRequest request;
    EventKind kind;
  };

  std::vector<Planned> events_;
};

}  // namespace jvmbpf
