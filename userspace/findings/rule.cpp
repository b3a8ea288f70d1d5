#include "userspace/findings/rule.h"

#include <fmt/core.h>
#include <re2/re2.h>

#include "base/units.h"
#include "userspace/query/group.h"
#include "userspace/query/programs.h"
#include "userspace/query/stack_marks.h"

namespace jvmbpf {
namespace {

bool shows_cpu_time(const SelectedProcess& selected) {
  return selected.own.event().quantity == Quantity::kCpuTime;
}

}  // namespace

bool SelectedProcess::spends(std::uint64_t part, double share) const {
  // With less, a share is mostly chance, or is a share of next to nothing.
  constexpr std::uint64_t kFewestSamples = 50;
  constexpr double kFewestCores = 0.02;
  const bool idle =
      shows_cpu_time(*this) && own.duration > 0 && ratio(whole, own.duration) < kFewestCores;
  return statistics.quality.samples >= kFewestSamples && !idle && part > 0 &&
         ratio(part, whole) >= share;
}

Finding SelectedProcess::finding(std::string rule, std::string_view what,
                                 std::uint64_t part) const {
  Finding found;
  found.rule = std::move(rule);
  found.title =
      fmt::format("{} takes {} of {}", what, format_percent(part, whole), process_label(process));
  found.evidence =
      fmt::format("{} of its {}{}", format_value(part, own.unit), format_value(whole, own.unit),
                  shows_cpu_time(*this) ? " of CPU time" : "");
  found.share = ratio(part, selected_total);
  found.pid = process.pid;
  return found;
}

RuleInput rule_input(const Selection& selection) {
  const Profile& profile = selection.profile;
  std::vector<std::uint64_t> wholes(profile.processes.size());
  for (const auto& group : group_by(selection.unfiltered(), by_process(profile))) {
    wholes[raw(group.key)] = group.value;
  }
  auto parts = split_by(selection, by_process(profile));
  RuleInput input{selection, {}};
  Statistics statistics = compute_statistics(selection);
  for (ProcessStatistics& each : statistics.processes) {
    const ProcessId id = each.process;
    input.processes.push_back({profile.processes[raw(id)], std::move(parts.at(id)), std::move(each),
                               wholes[raw(id)], selection.total});
  }
  return input;
}

MarkedStacks::MarkedStacks(const Profile& profile, const std::string& pattern) {
  const RE2 expression{pattern};
  marked_ = mark_stacks(profile, [&](const Frame& frame) {
    return RE2::PartialMatch({frame.name.data(), frame.name.size()}, expression);
  });
}

std::uint64_t MarkedStacks::weight_in(const Selection& selection) const {
  return selection.where([&](const Sample& sample) { return marked_[raw(sample.stack)] != 0; })
      .total;
}

// RE2::QuoteMeta also escapes bytes of UTF-8 and punctuation that JavaScript may refuse.
std::string literal_pattern(std::string_view text) {
  std::string pattern;
  for (const char each : text) {
    if (std::string_view{R"(\^$.|?*+()[]{})"}.find(each) != std::string_view::npos) pattern += '\\';
    pattern += each;
  }
  return "^" + pattern + "$";
}

}  // namespace jvmbpf
