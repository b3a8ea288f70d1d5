#include "userspace/record/event_plan.h"

#include <algorithm>
#include <iterator>
#include <set>

namespace jvmbpf {
namespace {

Result<void> require_bpf(const Source& source, const std::string& what) {
  const auto bpf = source.bpf();
  if (bpf) return {};
  const Error& why = bpf.error();
  return Error{what + " needs BPF, and only cpu can do without: " + why.message()}.with_hint(
      why.hint());
}

}  // namespace

Result<EventPlan> EventPlan::of(const EventOptions& options) {
  EventPlan plan;
  for (const EventRequest& request : options.events) {
    TRY_VALUE(kind, find_event_kind(request.name));
    if (!options.begin_function.empty() && !kind.has(kObeysWindow)) {
      return usage_error("--begin and --end can't limit -e " + request.name)
          .with_hint("they apply to cpu, counters, tracepoints and probes");
    }
    plan.events_.push_back({static_cast<EventId>(plan.events_.size()), request, kind});
  }
  return plan;
}

std::optional<EventId> EventPlan::first_that(EventTrait trait) const {
  for (const Planned& event : events_) {
    if (event.kind.has(trait)) return event.id;
  }
  return std::nullopt;
}

AgentRequest EventPlan::agent_request(const JvmFacts& jvm) const {
  AgentRequest request;
  for (const Planned& event : events_) {
    if (event.kind.ask_agent != nullptr) event.kind.ask_agent(event.request, jvm, request);
  }
  return request;
}

Result<std::vector<std::unique_ptr<EventSource>>> EventPlan::make_events(Session& session) const {
  if (!session.options.begin_function.empty()) TRY(require_bpf(session.source, "--begin"));
  std::vector<std::unique_ptr<EventSource>> made;
  for (const auto& [id, request, kind] : events_) {
    if (kind.has(kNeedsBpf)) TRY(require_bpf(session.source, "the event " + request.name));
    TRY_VALUE(event, kind.make(request, id, session));
    made.push_back(std::move(event));
  }
  return made;
}

std::vector<std::unique_ptr<Collector>> EventPlan::make_helpers(Session& session) const {
  std::vector<std::unique_ptr<Collector>> helpers;
  if (!session.options.begin_function.empty()) helpers.push_back(make_recording_window(session));
  std::set<MakeEventHelper*> seen{nullptr};
  const auto add_those_of_events = [&](bool that_sample) {
    for (const auto& [id, request, kind] : events_) {
      if (kind.has(kHelperSamples) != that_sample || !seen.insert(kind.make_helper).second)
        continue;
      if (auto helper = kind.make_helper(id, session)) helpers.push_back(std::move(helper));
    }
  };
  add_those_of_events(false);
  if (session.source.tells_of_processes()) {
    std::ranges::move(make_standing_collectors(session), std::back_inserter(helpers));
  }
  add_those_of_events(true);
  return helpers;
}

}  // namespace jvmbpf
