#include "userspace/findings/rule.h"

#include <fmt/core.h>
#include <re2/re2.h>

#include "base/units.h"
#include "userspace/profile/time_sum.h"
#include "userspace/query/group.h"
#include "userspace/query/programs.h"
#include "userspace/query/stack_marks.h"
#include "userspace/query/wait_parts.h"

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
  found.cost = own.unit == "ns" ? as_cost(part) : 0;
  found.pid = process.pid;
  return found;
}

RuleInput::RuleInput(const Selection& selection)
    : selection(selection), own_code(selection.profile, selection.view.mine) {
  const Profile& profile = selection.profile;
  std::vector<std::uint64_t> wholes(profile.processes.size());
  for (const auto& group : group_by(selection.unfiltered(), by_process(profile))) {
    wholes[raw(group.key)] = group.value;
  }
  auto parts = split_by(selection, by_process(profile));
  Statistics statistics = compute_statistics(selection);
  for (ProcessStatistics& each : statistics.processes) {
    const ProcessId id = each.process;
    processes.push_back({profile.processes[raw(id)], std::move(parts.at(id)), std::move(each),
                         wholes[raw(id)], selection.total});
  }
}

const ThreadHistory& RuleInput::history() const {
  return history_ ? *history_ : history_.emplace(selection.profile);
}

MainCode::Found RuleInput::code_of(const Selection& samples) const {
  MainCode code;
  for (const Sample* sample : samples.samples)
    code.add(sample->stack, static_cast<double>(sample->weight));
  return code.find(own_code);
}

MainCode::Found RuleInput::code_of_wakers(
    const Selection& waits, const std::function<bool(const Sample&)>& leaves_out) const {
  constexpr std::size_t kEnoughWaits = 20'000;
  MainCode meanwhile, at_wake_up;
  const std::size_t step = waits.samples.size() / kEnoughWaits + 1;
  for (std::size_t i = 0; i < waits.samples.size(); i += step) {
    const Sample& wait = *waits.samples[i];
    for (const auto& [waker, time, share] : parts_of_wait(waits.profile, wait)) {
      if (!waker->thread) continue;
      const double weight = share * static_cast<double>(wait.weight);
      at_wake_up.add(waker->stack, weight);
      if (!history().is_whole()) continue;
      for (const Sighting& seen : history().within(waits.profile.key_of(*waker->thread), time)) {
        if (!leaves_out(*seen.sample))
          meanwhile.add(seen.sample->stack,
                        seen.weight * weight / static_cast<double>(time.to - time.from));
      }
    }
  }
  return (meanwhile.empty() ? at_wake_up : meanwhile).find(own_code);
}

std::string describe_waiting(const Selection& waits) {
  return fmt::format("for {} in {}", format_value(waits.total, "ns"),
                     format_duration(waits.duration));
}

Nanos as_cost(std::uint64_t time) {
  return static_cast<Nanos>(std::min<std::uint64_t>(time, kMostTime));
}

MarkedStacks::MarkedStacks(const Profile& profile, const std::string& pattern) {
  const RE2 expression{pattern};
  marked_ = mark_stacks(profile, [&](const Frame& frame) {
    return RE2::PartialMatch({frame.name.data(), frame.name.size()}, expression);
  });
}

std::uint64_t MarkedStacks::weight_in(const Selection& selection) const {
  return selection.where([&](const Sample& sample) { return has(sample); }).total;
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
