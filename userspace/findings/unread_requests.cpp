// Requests that spend much of their time waiting for the server to read them.

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/units.h"
#include "userspace/findings/rule.h"
#include "userspace/profile/ranges.h"
#include "userspace/profile/request_span.h"
#include "userspace/profile/time_sum.h"
#include "userspace/query/programs.h"
#include "userspace/query/sample_filter.h"

namespace jvmbpf {
namespace {

struct ServerLoad {
  std::uint64_t requests = 0;  // These three are of those that the view keeps.
  Nanos time = 0, unread = 0;
  Nanos served = 0;  // The rest is of all, since any of them can hold up the others.
  std::map<std::string_view, Nanos> served_by_route;
  std::set<Pid> threads;
};

std::map<ProcessId, ServerLoad> server_loads(const Selection& selection) {
  std::map<ProcessId, ServerLoad> loads;
  for (const Span* span : selection.timeline->spans) {
    if (span->kind != kSpanRequest || !span->thread) continue;
    ServerLoad& load = loads[span->process];
    const RequestFacts facts = facts_of_request(*span);
    const TimeRange shown = range_of(*span);
    add_time(load.served, overlap(facts.served, shown));
    add_time(load.served_by_route[span->name], overlap(facts.served, shown));
    load.threads.insert(selection.profile.threads[raw(*span->thread)].tid);
    if (!selection.filter->keeps_request(*span)) continue;
    ++load.requests;
    add_time(load.time, span->duration);
    add_time(load.unread, std::clamp<Nanos>(facts.unread - span->cut_before, 0,
                                            std::max<Nanos>(span->duration, 0)));
  }
  return loads;
}

}  // namespace

void find_unread_requests(const RuleInput& input, std::vector<Finding>& findings) {
  constexpr std::uint64_t kFewestRequests = 20;
  constexpr double kShare = 0.25;
  constexpr double kLeastMeanWait = 5 * kMillisecond;
  const Selection& selection = input.selection;
  if (selection.profile.time_resolution > 0) return;
  for (const auto& [id, load] : server_loads(selection)) {
    if (load.requests < kFewestRequests || ratio(load.unread, load.time) < kShare ||
        ratio(load.unread, load.requests) < kLeastMeanWait) {
      continue;
    }
    const Process& process = selection.profile.processes[raw(id)];
    Finding& found = findings.emplace_back(Finding{.rule = "unread-requests",
                                                   .share = ratio(load.unread, load.time),
                                                   .cost = load.unread,
                                                   .is_symptom = true,
                                                   .pid = process.pid});
    found.span_kind = kSpanRequest;
    found.title = fmt::format("Requests to {} wait to be read for {} of their time",
                              process_label(process), format_percent(load.unread, load.time));
    found.evidence = fmt::format("{} lay unread for {} in all.", counted(load.requests, "request"),
                                 format_duration(load.unread));
    if (load.served > 0) {
      const auto& [route, time] = *std::ranges::max_element(
          load.served_by_route, {}, [](const auto& entry) { return entry.second; });
      found.evidence +=
          fmt::format(" Meanwhile {} served requests for {}, and {} took {} of that.",
                      counted(load.threads.size(), "thread"), format_duration(load.served), route,
                      format_percent(time, load.served));
    }
    if (const auto event = ActivityEvents{selection.profile}.running) {
      const auto code =
          input.code_of(selection.of_event(*event).where([&, server = id](const Sample& sample) {
            return selection.profile.process_of(sample) == server &&
                   selection.profile.labels[raw(sample.labels)].contains(kLabelRequest);
          }));
      found.site = code.site;
      if (!code.method.empty())
        found.evidence += fmt::format(" {:.0f}% of what was sampled of them was in {}.",
                                      100 * code.share, code.text);
    }
    found.advice =
        "No worker was free, or the process was paused. -e wall --by request shows what keeps the "
        "workers.";
  }
}

}  // namespace jvmbpf
