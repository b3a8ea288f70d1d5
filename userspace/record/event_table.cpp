#include "userspace/record/event_table.h"

#include <algorithm>

#include "userspace/system/kernel_events.h"
#include "userspace/system/nearest_names.h"

namespace jvmbpf {

// Each is in a file of userspace/events/.
MakeEventSource make_cpu_event, make_wall_event, make_io_event, make_http_event,
    make_allocation_event, make_heap_event, make_lock_event, make_exception_event,
    make_method_event, make_histogram_event, make_ttsp_event, make_counter_event,
    make_tracepoint_event, make_kprobe_event, make_uprobe_event, make_usdt_event, make_rss_event;
AskAgent ask_for_malloc, ask_for_leaks, ask_for_alloc, ask_for_live, ask_for_locks,
    ask_for_exceptions, ask_for_methods;
MakeEventHelper make_wait_rehearsal, make_native_malloc;
std::unique_ptr<Collector> make_time_gauges(SampledProcesses& processes);
std::unique_ptr<Collector> make_memory_gauges(SampledProcesses& processes);
std::unique_ptr<Collector> make_ledger_gauges(Session& session);
std::unique_ptr<Collector> make_expected_processes(Session& session);
std::unique_ptr<Collector> make_jvm_timeline(SampledProcesses& processes);

namespace {

constexpr unsigned kBursty = kNeedsBpf | kHasBursts;
constexpr unsigned kCountsHits = kBursty | kObeysWindow;

constexpr EventKind kEventKinds[] = {
    {"cpu", make_cpu_event, kIsTicks | kFollowsFrequency | kObeysWindow},
    {"wall", make_wall_event, kBursty | kFollowsFrequency, nullptr, make_wait_rehearsal},
    {"offcpu", make_wall_event, kBursty, nullptr, make_wait_rehearsal},
    {"io", make_io_event, kNeedsBpf},
    {"http", make_http_event, kNeedsBpf},
    {"malloc", make_allocation_event, kBursty | kHelperSamples, ask_for_malloc, make_native_malloc},
    {"leaks", make_allocation_event, kBursty, ask_for_leaks},
    {"rss", make_rss_event, kBursty},
    {"alloc", make_heap_event, kBursty, ask_for_alloc},
    {"live", make_heap_event, kBursty, ask_for_live},
    {"lock", make_lock_event, kBursty, ask_for_locks},
    {"exceptions", make_exception_event, kBursty, ask_for_exceptions},
    {"java:", make_method_event, kBursty, ask_for_methods},
    {"histogram", make_histogram_event, 0},
    {"ttsp", make_ttsp_event, kNeedsBpf},
    {"kprobe:", make_kprobe_event, kCountsHits},
    {"uprobe:", make_uprobe_event, kCountsHits},
    {"usdt:", make_usdt_event, kCountsHits},
};

// These go by the kernel's names.
constexpr EventKind kCounterKind{"", make_counter_event, kCountsHits};
constexpr EventKind kTracepointKind{"", make_tracepoint_event, kCountsHits};

Error unknown_event(const std::string& name) {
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

}  // namespace

Result<EventKind> find_event_kind(const std::string& name) {
  for (const EventKind& kind : kEventKinds) {
    if (kind.name.ends_with(':') ? name.starts_with(kind.name) : name == kind.name) return kind;
  }
  if (find_counter(name)) return kCounterKind;
  if (name.find(':') != std::string::npos) return kTracepointKind;
  return unknown_event(name);
}

std::vector<std::string> built_in_event_names() {
  std::vector<std::string> names;
  for (const EventKind& kind : kEventKinds) {
    if (!kind.name.ends_with(':')) names.emplace_back(kind.name);
  }
  std::ranges::sort(names);
  return names;
}

std::vector<std::unique_ptr<Collector>> make_standing_collectors(Session& session) {
  std::vector<std::unique_ptr<Collector>> collectors;
  for (const auto make : {make_time_gauges, make_memory_gauges, make_jvm_timeline}) {
    collectors.push_back(make(session.processes));
  }
  collectors.push_back(make_ledger_gauges(session));
  collectors.push_back(make_expected_processes(session));
  return collectors;
}

}  // namespace jvmbpf
