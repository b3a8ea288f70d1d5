#include "userspace/findings/findings.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "userspace/findings/rule.h"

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
Rule find_exception_floods;

namespace {

// What the event must measure for a rule to look at it.
// clang-format off
constexpr std::pair<std::optional<Quantity>, Rule*> kRules[] = {
    {Quantity::kCpuTime, find_busy_collector},
    {Quantity::kCpuTime, find_busy_compiler},
    {Quantity::kCpuTime, find_interpreted_code},
    {Quantity::kCpuTime, find_stack_traces},
    {Quantity::kCpuTime, find_slow_clock},
    {Quantity::kCpuTime, find_throttling},
    {Quantity::kCpuTime, find_pinned_threads},
    {std::nullopt, find_in_jvm_timelines},
    {std::nullopt, find_unread_requests},
    {Quantity::kLockWaitTime, find_contention},
    {Quantity::kExceptions, find_exception_floods},
};
// clang-format on

}  // namespace

std::vector<Finding> find_findings(const Selection& selection) {
  if (selection.view.count) return find_findings(selection.weighed());
  const RuleInput input = rule_input(selection);
  std::vector<Finding> findings;
  for (const auto& [quantity, rule] : kRules) {
    if (!quantity || quantity == selection.event().quantity) rule(input, findings);
  }
  std::ranges::stable_sort(findings, std::greater{}, &Finding::share);
  return findings;
}

std::string view_options_of(const Finding& finding) {
  std::string options;
  const auto add = [&](std::string_view option, const std::string& value) {
    options += fmt::format("{}{} {}", options.empty() ? "" : " ", option, shell_quoted(value));
  };
  if (finding.pid != Pid{}) add("--where", fmt::format("pid=^{}$", raw(finding.pid)));
  if (finding.tid) add("--where", fmt::format("tid=^{}$", raw(*finding.tid)));
  if (!finding.thread_pattern.empty()) add("--where", "thread=" + finding.thread_pattern);
  if (!finding.frame_pattern.empty()) add("--include", finding.frame_pattern);
  return options;
}

}  // namespace jvmbpf
