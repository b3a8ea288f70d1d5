#include "userspace/findings/findings.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "userspace/findings/jvm_rule.h"
#include "userspace/query/time_range.h"

namespace jvmbpf {

// Each is in a file of findings/.
using Rule = void(const RuleInput&, std::vector<Finding>&);
Rule find_busy_collector;
Rule find_busy_compiler;
Rule find_interpreted_code;
Rule find_costly_calls;
Rule find_allocating_calls;
Rule find_slow_clock;
Rule find_throttling;
Rule find_pinned_threads;
Rule find_busy_machine;
Rule find_unread_requests;
Rule find_contention;
Rule find_gil_waits;
Rule find_deadlocks;
Rule find_exhausted_pools;
Rule find_slow_peers;
Rule find_slow_disks;
Rule find_allocation_stalls;
Rule find_waits_for_cpu;
Rule find_pinned_carriers;
Rule find_exception_floods;
Rule find_memory_growth;
Rule find_heap_holders;
JvmRule find_long_stops;
JvmRule find_end_of_warm_up;
JvmRule find_gc_causes;
JvmRule find_full_collections;
JvmRule find_heap_growth;
JvmRule find_full_metaspace;
JvmRule find_vm_operations;
JvmRule find_thread_churn;
JvmRule find_class_churn;
JvmRule find_deoptimization_storm;
JvmRule find_full_code_cache;
JvmRule find_misfit_heap;
JvmRule find_misfit_collector;
JvmRule find_risky_flags;

namespace {

void find_in_jvms(const RuleInput& input, std::vector<Finding>& findings) {
  for (const WatchedJvm& jvm : WatchedJvms{input}) {
    for (JvmRule* rule :
         {find_long_stops, find_end_of_warm_up, find_gc_causes, find_full_collections,
          find_heap_growth, find_full_metaspace, find_vm_operations, find_thread_churn,
          find_class_churn, find_deoptimization_storm, find_full_code_cache, find_misfit_heap,
          find_misfit_collector, find_risky_flags})
      rule(jvm, findings);
  }
}

struct RuleRow {
  Rule* rule;
  std::vector<Quantity> quantities;            // What an event must measure for it, the best first.
  bool needs_no_samples = quantities.empty();  // Failing those, it goes with the first event.
  bool only_running = false;
};

const std::vector<RuleRow>& rule_table() {
  using enum Quantity;
  // clang-format off
  static const std::vector<RuleRow> rules{
      {find_busy_collector, {kCpuTime}},
      {find_busy_compiler, {kCpuTime}},
      {find_interpreted_code, {kCpuTime}},
      {.rule = find_costly_calls, .quantities = {kCpuTime, kWallTime}, .only_running = true},
      {find_allocating_calls, {kAllocatedHeap}},
      {find_slow_clock, {kCpuTime}},
      {find_throttling, {kWallTime, kCpuTime, kOffCpuTime}},
      {find_pinned_threads, {kCpuTime}},
      {find_busy_machine, {kCpuTime}},
      {find_in_jvms, {}},
      {find_unread_requests, {}},
      {find_contention, {kLockWaitTime, kWallTime, kOffCpuTime}},
      {find_gil_waits, {kWallTime, kOffCpuTime}},
      {find_deadlocks, {kWallTime, kOffCpuTime, kLockWaitTime}},
      {find_exhausted_pools, {kWallTime, kOffCpuTime}},
      {find_slow_peers, {kWallTime, kOffCpuTime, kIoTime}},
      {find_slow_disks, {kWallTime, kOffCpuTime, kIoTime}},
      {find_allocation_stalls, {kWallTime, kOffCpuTime}},
      {find_waits_for_cpu, {kWallTime, kOffCpuTime}},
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
  std::optional<RuleInput> of_all, of_running;
  for (const RuleRow& row : rule_table()) {
    if (!applies(row, selection)) continue;
    const bool only_running = row.only_running && selection.event().quantity == Quantity::kWallTime;
    std::optional<RuleInput>& input = only_running ? of_running : of_all;
    if (!input) input.emplace(selection, only_running);
    row.rule(*input, findings);
  }
  for (Finding& finding : findings) {
    if (finding.event.empty()) finding.event = selection.event().name;
  }
}

// A cause must account for half of its symptom's cost.
void mark_symptoms(std::vector<Finding>& findings) {
  for (const Finding& cause : findings) {
    if (cause.explains.empty()) continue;
    for (Finding& other : findings) {
      if (other.pid == cause.pid && cause.cost >= other.cost / 2 &&
          std::ranges::count(cause.explains, other.rule) != 0)
        other.is_symptom = true;
    }
  }
}

void rank_findings(std::vector<Finding>& findings) {
  std::ranges::stable_sort(findings, std::greater{}, [](const Finding& each) {
    const bool has_weight = each.cost > 0 || each.share > 0;
    return std::tuple{has_weight && !each.is_symptom, each.cost, each.share};
  });
  std::vector<Finding> kept;
  std::set<std::pair<Pid, std::string>> seen;
  for (Finding& each : findings) {
    if (!each.is_one_per_process || seen.emplace(each.pid, each.rule).second)
      kept.push_back(std::move(each));
  }
  findings = std::move(kept);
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
  mark_symptoms(findings);
  rank_findings(findings);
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
