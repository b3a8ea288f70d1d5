#include <algorithm>
#include <array>

#include "base/usage_error.h"
#include "userspace/record/events/collector.h"
#include "userspace/record/events/probes/kernel_events.h"
#include "userspace/record/events/probes/nearest_names.h"
#include "userspace/record/kernel/sampler.h"
#include "userspace/record/options.h"

namespace jvmbpf {
namespace {

struct EventKind {
  std::string_view name;  // One that ends in a colon is a prefix.
  MakeEventSource* make;
};

constexpr std::array kEventKinds{
    EventKind{"java:", make_method_event},
    EventKind{"kprobe:", make_kprobe_event},
    EventKind{"uprobe:", make_uprobe_event},
    EventKind{"usdt:", make_usdt_event},
    EventKind{"ttsp", make_ttsp_event},
    EventKind{"cpu", make_cpu_event},
    EventKind{"wall", make_wall_event},
    EventKind{"offcpu", make_wall_event},
    EventKind{"io", make_io_event},
    EventKind{"malloc", make_allocation_event},
    EventKind{"leaks", make_allocation_event},
    EventKind{"alloc", make_heap_event},
    EventKind{"live", make_heap_event},
    EventKind{"lock", make_lock_event},
    EventKind{"exceptions", make_exception_event},
    EventKind{"histogram", make_histogram_event},
};

Result<MakeEventSource*> factory_for(const std::string& name) {
  const auto* const kind = std::ranges::find_if(kEventKinds, [&](const EventKind& candidate) {
    return candidate.name.ends_with(':') ? name.starts_with(candidate.name)
                                         : name == candidate.name;
  });
  if (kind != kEventKinds.end()) return kind->make;
  if (find_counter(name)) return &make_counter_event;
  if (name.find(':') != std::string::npos) return &make_tracepoint_event;

  NearestNames nearest{name};
  for (const std::string& other : built_in_event_names()) nearest.offer(other);
  for (const Counter& counter : named_counters()) nearest.offer(counter.name);
  if (const auto tracepoints = tracepoint_names()) {
    for (const std::string& other : *tracepoints) {
      if (other.ends_with(":" + name)) nearest.offer(other);
    }
  }
  return usage_error("unknown event '" + name + "'")
      .with_hint(nearest.question() + "`jvmbpf list` shows what there is");
}

Result<void> require_walker(const Session& session, const std::string& what) {
  const Error* why = session.sampler.why_no_walker();
  if (why == nullptr) return {};
  return Error{what + " needs the BPF walker, and only cpu can do without: " + why->message()}
      .with_hint(why->hint());
}

}  // namespace

std::vector<std::string> built_in_event_names() {
  std::vector<std::string> names;
  for (const EventKind& kind : kEventKinds) {
    if (!kind.name.ends_with(':')) names.emplace_back(kind.name);
  }
  std::ranges::sort(names);
  return names;
}

bool counts_hits(const EventRequest& request) {
  const auto make = factory_for(request.name);
  const std::array counting{make_counter_event, make_tracepoint_event, make_kprobe_event,
                            make_uprobe_event, make_usdt_event};
  return make && std::ranges::count(counting, *make) != 0;
}

Result<std::vector<std::unique_ptr<EventSource>>> make_event_sources(Session& session) {
  std::vector<std::unique_ptr<EventSource>> sources;
  if (!session.options.begin_function.empty()) TRY(require_walker(session, "--begin"));
  for (const EventRequest& request : session.options.events) {
    TRY_VALUE(make, factory_for(request.name));
    if (!session.options.begin_function.empty() && request.name != "cpu" && !counts_hits(request)) {
      return usage_error("--begin and --end can't limit -e " + request.name)
          .with_hint("they apply to cpu, counters, tracepoints and probes");
    }
    if (make != make_cpu_event && make != make_histogram_event) {
      TRY(require_walker(session, "the event " + request.name));
    }
    TRY_VALUE(source, make(request, static_cast<EventId>(sources.size()), session));
    sources.push_back(std::move(source));
  }
  return sources;
}

std::vector<std::unique_ptr<Collector>> make_standing_collectors(Session& session) {
  std::vector<std::unique_ptr<Collector>> collectors;
  if (!session.options.begin_function.empty()) {
    collectors.push_back(make_recording_window(session));
  }
  collectors.push_back(make_time_gauges(session));
  collectors.push_back(make_memory_gauges(session));
  collectors.push_back(make_jvm_timeline(session));
  if (auto probes = make_native_malloc(session)) collectors.push_back(std::move(probes));
  return collectors;
}

}  // namespace jvmbpf
