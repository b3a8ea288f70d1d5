#include "userspace/report/findings.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "userspace/report/findings/inquiry.h"

namespace jvmbpf {

// Each is in a file of findings/.
using Rule = void(const Inquiry&, std::vector<Finding>&);
Rule find_busy_collector;
Rule find_busy_compiler;
Rule find_interpreted_code;
Rule find_stack_traces;
Rule find_slow_clock;
Rule find_throttling;
Rule find_pinned_threads;
Rule find_in_jvm_timelines;
Rule find_contention;
Rule find_exception_floods;

namespace {

// The event that a rule looks at, or "" for any.
// clang-format off
constexpr std::pair<std::string_view, Rule*> kRules[] = {
    {"cpu", find_busy_collector},
    {"cpu", find_busy_compiler},
    {"cpu", find_interpreted_code},
    {"cpu", find_stack_traces},
    {"cpu", find_slow_clock},
    {"cpu", find_throttling},
    {"cpu", find_pinned_threads},
    {"", find_in_jvm_timelines},
    {"lock", find_contention},
    {"exceptions", find_exception_floods},
};
// clang-format on

Selection weighed(Selection selection, const Profile& profile) {
  selection.count = false;
  selection.unit = profile.events[raw(selection.event)].unit;
  selection.total = 0;
  for (const Sample* sample : selection.samples) selection.total += sample->weight;
  return selection;
}

}  // namespace

std::vector<Finding> find_findings(const Profile& profile, const Selection& selection) {
  if (profile.events.empty()) return {};
  const Selection by_weight = weighed(selection, profile);
  const Inquiry inquiry = open_inquiry(profile, by_weight);
  std::vector<Finding> findings;
  for (const auto& [event, rule] : kRules) {
    if (event.empty() || event == profile.events[raw(selection.event)].name)
      rule(inquiry, findings);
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
