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

std::string FoundCode::as_holder() const {
  return method.empty() ? "" : fmt::format(" For {:.0f}% it was held by {}.", 100 * share, text);
}

bool SelectedProcess::spends(std::uint64_t part, double share) const {
  // With less, a share is mostly chance, or is a share of next to nothing.
  constexpr std::uint64_t kFewestSamples = 50;
  constexpr double kFewestCores = 0.02;
  const bool idle = is_cpu_time && own.duration > 0 && ratio(whole, own.duration) < kFewestCores;
  return statistics.quality.samples >= kFewestSamples && !idle && part > 0 &&
         ratio(part, whole) >= share;
}

Finding SelectedProcess::finding(std::string rule, std::string_view what,
                                 std::uint64_t part) const {
  Finding found;
  found.rule = std::move(rule);
  const bool is_allocated = own.event().quantity == Quantity::kAllocatedHeap;
  found.title = fmt::format("{} {} {} of {}{}", what, is_allocated ? "makes" : "takes",
                            format_percent(part, whole), is_allocated ? "the allocations of " : "",
                            process_label(process));
  found.evidence = fmt::format("{} of its {}{}", format_value(part, own.unit),
                               format_value(whole, own.unit), is_cpu_time ? " of CPU time" : "");
  found.share = ratio(part, selected_total);
  found.cost = own.unit == "ns" ? as_cost(part) : 0;
  found.pid = process.pid;
  return found;
}

RuleInput::RuleInput(const Selection& selection, bool only_running)
    : selection(selection), own_code(selection.profile, selection.view.mine) {
  const Profile& profile = selection.profile;
  std::vector<std::uint64_t> wholes(profile.processes.size());
  const auto kept = [&](const Selection& all) {
    return all.where(
        [&](const Sample& each) { return !only_running || each.state == ThreadState::kRunning; });
  };
  for (const auto& group : group_by(kept(selection.unfiltered()), by_process(profile))) {
    wholes[raw(group.key)] = group.value;
  }
  const Selection samples = kept(selection);
  auto parts = split_by(samples, by_process(profile));
  Statistics statistics = compute_statistics(samples);
  const bool is_cpu_time = only_running || selection.event().quantity == Quantity::kCpuTime;
  for (ProcessStatistics& each : statistics.processes) {
    const ProcessId id = each.process;
    processes.push_back({profile.processes[raw(id)], std::move(parts.at(id)), std::move(each),
                         wholes[raw(id)], samples.total, is_cpu_time});
  }
}

const ThreadHistory& RuleInput::history() const {
  return history_ ? *history_ : history_.emplace(selection.profile);
}

FoundCode RuleInput::main_code(const StackWeights& stacks) const {
  MainCode code;
  for (const auto& [stack, weight] : stacks) code.add(stack, weight);
  FoundCode found{code.find(own_code), {}};
  if (found.method.empty()) return found;
  found.site = with_usual_line(selection.profile, found.method, stacks);
  found.text.replace(0, found.method.size(), found.site);
  return found;
}

FoundCode RuleInput::code_of(const Selection& samples) const {
  return main_code(weights_by_stack(samples));
}

CallSite RuleInput::caller_of(const Selection& samples) const {
  return heaviest_caller(selection.profile, own_code, weights_by_stack(samples));
}

FoundCode RuleInput::code_of_wakers(const Selection& waits,
                                    const std::function<bool(const Sample&)>& leaves_out) const {
  constexpr std::size_t kEnoughWaits = 20'000;
  StackWeights meanwhile, at_wake_up;
  const std::size_t step = waits.samples.size() / kEnoughWaits + 1;
  for (std::size_t i = 0; i < waits.samples.size(); i += step) {
    const Sample& wait = *waits.samples[i];
    for (const auto& [waker, time, share] : parts_of_wait(waits.profile, wait)) {
      if (!waker->thread) continue;
      const double weight = share * static_cast<double>(wait.weight);
      at_wake_up[waker->stack] += weight;
      if (!history().is_whole()) continue;
      for (const Sighting& seen : history().within(waits.profile.key_of(*waker->thread), time)) {
        if (!leaves_out(*seen.sample) && seen.sample->stack != kEmptyStack)
          meanwhile[seen.sample->stack] +=
              seen.weight * weight / static_cast<double>(time.to - time.from);
      }
    }
  }
  return main_code(meanwhile.empty() ? at_wake_up : meanwhile);
}

std::string describe_waiting(const Selection& waits) {
  return fmt::format("for {} in {}", format_value(waits.total, "ns"),
                     format_duration(waits.duration));
}

Nanos as_cost(std::uint64_t time) {
  return static_cast<Nanos>(std::min<std::uint64_t>(time, kMostTime));
}

Nanos share_of(Nanos cost, double share) {
  return static_cast<Nanos>(static_cast<double>(cost) * std::clamp(share, 0.0, 1.0));
}

Selection in_state(const Selection& selection, ThreadState state) {
  return selection.where([&](const Sample& sample) { return sample.state == state; });
}

Selection cpu_time_of(const Selection& selection) {
  for (const Quantity quantity : {Quantity::kCpuTime, Quantity::kWallTime}) {
    if (const auto event = selection.profile.event_of(quantity))
      return in_state(selection.of_event(*event), ThreadState::kRunning);
  }
  return selection.emptied();
}

StackWeights weights_by_stack(const Selection& selection) {
  StackWeights stacks;
  for (const Sample* sample : selection.samples)
    stacks[sample->stack] += static_cast<double>(sample->weight);
  return stacks;
}

bool waits_for_lock(const Profile& profile, const Sample& sample) {
  if (profile.events[raw(sample.event)].quantity == Quantity::kLockWaitTime)
    return sample.stack != kEmptyStack;
  const auto wakers = profile.wakers_of(sample);
  return !wakers.empty() && wakers.front().kind == WakerKind::kLockHolder;
}

bool is_interpreted(const Frame& frame) {
  return frame.kind == FrameKind::kInterpreted && (frame.flags & kFrameNativeMethod) == 0;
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
