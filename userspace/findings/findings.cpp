#include "userspace/findings/findings.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "userspace/findings/rule.h"
#include "userspace/query/time_range.h"

namespace jvmbpf {

// Each is in a file of findings/.
using Rule = void(const RuleInput&, std::vector<Finding>&);
Rule find_busy_collector;
Rule find_busy_compiler;
Rule find_interpreted_code;
Rule find_stack_traces;
Rule find_slow_clock;
Rule find_throttling;
Rule find_pinned_threads;
Rule find_in_jvm_timelines;
Rule find_unread_requests;
Rule find_contention;
Rule find_deadlocks;
Rule find_exhausted_pools;
Rule find_slow_peers;
Rule find_waits_for_cpu;
Rule find_pinned_carriers;
Rule find_exception_floods;
Rule find_memory_growth;
Rule find_heap_holders;

namespace {

struct RuleRow {
  Rule* rule;
  std::vector<Quantity> quantities;            // What an event must measure for it, the best first.
  bool needs_no_samples = quantities.empty();  // Failing those, it goes with the first event.
};

const std::vector<RuleRow>& rule_table() {
  using enum Quantity;
  // clang-format off
  static const std::vector<RuleRow> rules{
      {find_busy_collector, {kCpuTime}},
      {find_busy_compiler, {kCpuTime}},
      {find_interpreted_code, {kCpuTime}},
      {find_stack_traces, {kCpuTime}},
      {find_slow_clock, {kCpuTime}},
      {find_throttling, {kWallTime, kCpuTime, kOffCpuTime}},
      {find_pinned_threads, {kCpuTime}},
      {find_in_jvm_timelines, {}},
      {find_unread_requests, {}},
      {find_contention, {kLockWaitTime, kWallTime, kOffCpuTime}},
      {find_deadlocks, {kWallTime, kOffCpuTime, kLockWaitTime}},
      {find_exhausted_pools, {kWallTime, kOffCpuTime}},
      {find_slow_peers, {kWallTime, kOffCpuTime, kIoTime}},
      {find_waits_for_cpu, {kWallTime}},
      {find_pinned_carriers, {kWallTime, kOffCpuTime}},
      {find_exception_floods, {kExceptions}},
      {find_memory_growth, {kResidentMemory}, true},
      {find_heap_holders, {kLiveHeap}},
  };
  // clang-format on
  return rules;
}

bool applies(const RuleRow& row, const Selection& selection) {
  for (const Quantity quantity : row.quantities) {
    if (quantity == selection.event().quantity) return true;
    if (selection.view.event.empty() && selection.profile.event_of(quantity)) return false;
  }
  return row.needs_no_samples && selection.event_id == EventId{};
}

void add_findings_of_event(const Selection& selection, std::vector<Finding>& findings) {
  std::optional<RuleInput> input;
  for (const RuleRow& row : rule_table()) {
    if (!applies(row, selection)) continue;
    if (!input) input.emplace(selection);
    row.rule(*input, findings);
  }
  for (Finding& finding : findings) {
    if (finding.event.empty()) finding.event = selection.event().name;
  }
}

std::string as_time_option(const Profile& profile, Nanos time) {
  if (profile.origin == Origin::kWatchDirectory) return format_moment(profile, time);
  const Nanos milliseconds = std::max<Nanos>(time, 0) / kMillisecond;
  return fmt::format("{}.{:03}", milliseconds / 1000, milliseconds % 1000);
}

}  // namespace

std::vector<Finding> find_findings(const Selection& selection) {
  if (selection.view.count) return find_findings(selection.weighed());
  std::vector<Finding> findings;
  for (const Selection& event : asked_events(selection.as_recorded()))
    add_findings_of_event(event, findings);
  std::ranges::stable_sort(findings, std::greater{}, [](const Finding& each) {
    return std::tuple{!each.is_symptom, each.cost, each.share};
  });
  return findings;
}

std::string view_options_of(const Finding& finding, const Selection& selection) {
  std::string options;
  if (!finding.has_stacks && !finding.time) return options;
  const auto add = [&](std::string_view option, const std::string& value) {
    options += fmt::format("{}{} {}", options.empty() ? "" : " ", option, shell_quoted(value));
  };
  if (finding.event != selection.event().name ||
      (finding.follows && selection.view.event.empty() && selection.profile.events.size() > 1))
    add("-e", finding.event);
  if (finding.pid != Pid{}) add("--where", fmt::format("pid=^{}$", raw(finding.pid)));
  if (finding.tid) add("--where", fmt::format("tid=^{}$", raw(*finding.tid)));
  if (!finding.thread_pattern.empty()) add("--where", "thread=" + finding.thread_pattern);
  if (finding.state == ThreadState::kRunning) add("--where", "state=running");
  if (finding.state == ThreadState::kRunnable) add("--where", "state=runnable");
  if (finding.state == ThreadState::kDiskWait) add("--where", "state=disk wait");
  if (!finding.frame_pattern.empty()) add("--include", finding.frame_pattern);
  // Its stacks are from any time, and an option can't be given twice.
  if (finding.time && finding.frame_pattern.empty() && selection.view.from.empty() &&
      selection.view.to.empty()) {
    add("--from", as_time_option(selection.profile, finding.time->from));
    add("--to", as_time_option(selection.profile, finding.time->to + kMillisecond));
  }
  return finding.follows && !selection.view.follow ? options + " --follow" : options;
}

}  // namespace jvmbpf
