#include <algorithm>
#include <array>

#include "base/usage_error.h"
#include "userspace/record/events/collector.h"
#include "userspace/record/options.h"

namespace jvmbpf {
namespace {

struct EventKind {
  std::string_view name;  // One that ends in a colon is a prefix.
  MakeEventSource* make;
};

constexpr std::array kEventKinds{
    EventKind{"cpu", make_cpu_event},
};

Result<MakeEventSource*> factory_for(const std::string& name) {
  const auto* const kind = std::ranges::find_if(kEventKinds, [&](const EventKind& candidate) {
    return candidate.name.ends_with(':') ? name.starts_with(candidate.name)
                                         : name == candidate.name;
  });
  if (kind != kEventKinds.end()) return kind->make;
  return usage_error("unknown event '" + name + "'");
}

}  // namespace

Result<std::vector<std::unique_ptr<EventSource>>> make_event_sources(Session& session) {
  std::vector<std::unique_ptr<EventSource>> sources;
  for (const EventRequest& request : session.options.events) {
    TRY_VALUE(make, factory_for(request.name));
    TRY_VALUE(source, make(request, static_cast<EventId>(sources.size()), session));
    sources.push_back(std::move(source));
  }
  return sources;
}

std::vector<std::unique_ptr<Collector>> make_standing_collectors(Session& session) {
  std::vector<std::unique_ptr<Collector>> collectors;
  collectors.push_back(make_time_gauges(session));
  return collectors;
}

}  // namespace jvmbpf
