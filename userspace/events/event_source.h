#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <string_view>
#include <typeindex>

#include "base/usage_error.h"
#include "userspace/batch/collector.h"
#include "userspace/events/event_options.h"
#include "userspace/resolver/resolver.h"
#include "userspace/target/target.h"

namespace jvmbpf {

// What events are made from. Its parts outlive them.
struct Session {
  const EventOptions& options;
  const Target& target;
  Source& source;
  SampledProcesses& processes;
  Resolver& resolver;  // For an event that makes raw samples itself.
  FrameTable& frames;
  std::function<void(std::string_view)> warn = [](std::string_view) {};  // Tells the user at once.
  std::map<std::type_index, std::weak_ptr<void>> shared{};  // What several events own together.

  // The one that another event has made already, or null.
  template <typename T>
  std::shared_ptr<T> find_shared() {
    return std::static_pointer_cast<T>(shared[typeid(T)].lock());
  }
  template <typename T>
  std::shared_ptr<T> share(std::shared_ptr<T> made) {
    shared[typeid(T)] = made;
    return made;
  }
  template <typename T, typename... Arguments>
  std::shared_ptr<T> shared_or_new(Arguments&... arguments) {
    const auto made = find_shared<T>();
    return made ? made : share(std::make_shared<T>(arguments...));
  }
  [[nodiscard]] std::optional<EventId> id_of(std::string_view event) const {
    const auto found = std::ranges::find(options.events, event, &EventRequest::name);
    if (found == options.events.end()) return std::nullopt;
    return static_cast<EventId>(found - options.events.begin());
  }
};

// A Collector of samples: one `-e`.
class EventSource : public Collector, public SampleTaker {
 public:
  [[nodiscard]] virtual Event describe() const = 0;
};

// The functions of a row of record/event_table.cpp. Records and samples must carry `id`.
using MakeEventSource = Result<std::unique_ptr<EventSource>>(const EventRequest& request,
                                                             EventId id, Session& session);
// What must start before the recording does, for the first event that has it. May give null.
using MakeEventHelper = std::unique_ptr<Collector>(EventId id, Session& session);

}  // namespace jvmbpf
