// A process can't have more CPU time: its cgroup has a limit, others have the CPUs, or its work is
// on one thread.

#include <absl/strings/str_replace.h>
#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/units.h"
#include "userspace/findings/rule.h"
#include "userspace/profile/pool_name.h"
#include "userspace/query/group.h"
#include "userspace/query/programs.h"

namespace jvmbpf {
namespace {

// Shares of the time that was recorded.
constexpr double kThrottledShare = 0.05;
constexpr double kPinnedShare = 0.90;

// An unmounted virtual thread waits for a carrier, which may well be asleep.
Selection waits_for_cpu(const Selection& selection, const MarkedStacks& on_carrier) {
  return selection.where([&](const Sample& sample) {
    return sample.state == ThreadState::kRunnable &&
           (selection.profile.threads[raw(sample.thread)].virtual_id == 0 ||
            on_carrier.has(sample));
  });
}

bool is_throttled(const SelectedProcess& selected) {
  return ratio(selected.statistics.throttled, selected.own.duration) >= kThrottledShare;
}

std::optional<Finding> throttled_cgroup(const RuleInput& input, const SelectedProcess& selected) {
  const Nanos throttled = selected.statistics.throttled;
  const Nanos duration = selected.own.duration;
  if (!is_throttled(selected)) return std::nullopt;
  Finding found = selected.finding("throttled", "", 0);
  found.title = process_label(selected.process) + " is held back by its CPU limit";
  found.evidence =
      fmt::format("The cgroup {} was throttled for {}, summed over CPUs, in {}.",
                  selected.process.cgroup, format_duration(throttled), format_duration(duration));
  if (const auto code = input.code_of(in_state(selected.own, ThreadState::kRunning));
      !code.method.empty()) {
    found.evidence += fmt::format(" {:.0f}% of the CPU time that it had went to {}.",
                                  100 * code.share, code.text);
    found.site = code.site;
  }
  const std::uint64_t waited = in_state(selected.own, ThreadState::kRunnable).total;
  if (waited > 0)
    found.evidence +=
        fmt::format(" Its threads waited for a CPU for {}.", format_value(waited, "ns"));
  found.cost = std::max(throttled, as_cost(waited));
  found.advice = "Raise the limit (cpu.max, --cpus, limits.cpu), or run fewer threads at once.";
  found.share = std::min(ratio(throttled, duration), 1.0);
  return found;
}

std::optional<Finding> pinned_thread(const RuleInput& input, const SelectedProcess& selected) {
  const Nanos duration = selected.own.duration;
  if (duration < kSecond || selected.own.unit != "ns") return std::nullopt;
  const Profile& profile = selected.own.profile;
  auto threads = largest_first(group_by(
      selected.own, [&](const Sample& sample) { return profile.threads[raw(sample.thread)].tid; }));
  std::erase_if(threads,
                [&](const auto& each) { return ratio(each.value, duration) < kPinnedShare; });
  if (threads.empty()) return std::nullopt;
  const std::uint64_t weight = threads.front().value;
  const Thread& thread = profile.threads[raw(threads.front().last->thread)];  // By its latest name.
  Finding found = selected.finding("pinned-thread", "", weight);
  found.title = fmt::format("Thread {} of {} uses a whole core", thread.name,
                            process_label(selected.process));
  found.evidence = fmt::format(
      "It ran for {} in {}{}.", format_value(weight, "ns"), format_duration(duration),
      threads.size() > 1 ? ", as did " + counted(threads.size() - 1, "other thread") : "");
  const FoundCode code = input.code_of(selected.own.where(
      [&](const Sample& each) { return profile.threads[raw(each.thread)].tid == thread.tid; }));
  if (!code.method.empty())
    found.evidence += fmt::format(" {:.0f}% of its time went to {}.", 100 * code.share, code.site);
  found.site = code.site;
  found.advice = "It is a bottleneck that more cores won't help, or it is spinning.";
  if (thread.virtual_id == 0) found.tid = thread.tid;
  found.is_symptom = true;
  return found;
}

// Those on which `waits` came to an end.
std::string who_has_the_cpus(const RuleInput& input, const Selection& waits, Finding& found) {
  const Profile& profile = waits.profile;
  std::set<std::uint16_t> cpus;
  for (const Sample* wait : waits.samples) {
    if (!wait->is_spread) cpus.insert(wait->cpu);
  }
  const Selection running =
      in_state(cpu_time_of(input.selection).unfiltered(), ThreadState::kRunning)
          .where([&](const Sample& each) { return cpus.contains(each.cpu); });
  const auto by_pool = split_by(running, [&](const Sample& each) {
    return std::pair{profile.process_of(each), key_value(profile, each, GroupKey::kPool)};
  });
  const auto busiest =
      std::ranges::max_element(by_pool, {}, [](const auto& each) { return each.second.total; });
  const std::uint64_t all = cpus.size() * static_cast<std::uint64_t>(waits.duration);
  // Idle time is known only for the whole machine, and all of it may be theirs.
  const Nanos idle = compute_statistics(waits.emptied()).idle;
  const std::uint64_t seen = running.total + static_cast<std::uint64_t>(idle);
  if (const std::uint64_t unseen = all - std::min(all, seen);
      busiest == by_pool.end() || unseen > busiest->second.total) {
    return fmt::format(
        "Processes that were not recorded, or the hypervisor, had at least {} of its {}: -a shows "
        "which.",
        format_percent(unseen, all), counted(cpus.size(), "CPU"));
  }
  const auto& [process, pool] = busiest->first;
  const FoundCode code = input.code_of(busiest->second);
  found.site = code.site;
  return fmt::format("{} of its {} went to {} of {}, mostly in {}.",
                     format_percent(std::min(busiest->second.total, all), all),
                     counted(cpus.size(), "CPU"), pool,
                     process_label(profile.processes[raw(process)]), code.text);
}

// `ran` is unknown where only waits were recorded.
Finding starved(const RuleInput& input, const SelectedProcess& selected, const Selection& waits,
                std::optional<std::uint64_t> ran, const std::string& pool) {
  Finding found = selected.finding("cpu-wait", "", waits.total);
  found.title = fmt::format("Threads {}of {} wait for a CPU", pool.empty() ? "" : pool + " ",
                            process_label(selected.process));
  found.evidence = "They waited " + describe_waiting(waits);
  found.evidence += ran ? fmt::format(", and ran for {}. {}", format_value(*ran, "ns"),
                                      who_has_the_cpus(input, waits, found))
                        : ". -e wall shows who has the CPUs.";
  found.advice = pool.empty() ? "Run fewer threads at once, or give it more CPUs."
                              : "Look at their priority and affinity, or give it more CPUs.";
  found.state = ThreadState::kRunnable;
  if (!pool.empty())
    found.thread_pattern = absl::StrReplaceAll(literal_pattern(pool), {{R"(\*)", ".+"}});
  return found;
}

}  // namespace

void find_throttling(const RuleInput& input, std::vector<Finding>& findings) {
  std::set<std::string_view> cgroups;
  for (const SelectedProcess& selected : input.processes) {
    if (!cgroups.insert(selected.process.cgroup).second) continue;
    if (auto found = throttled_cgroup(input, selected)) findings.push_back(std::move(*found));
  }
}

void find_waits_for_cpu(const RuleInput& input, std::vector<Finding>& findings) {
  constexpr double kLeastWaitingThreads = 0.25;
  const Profile& profile = input.selection.profile;
  const MarkedStacks on_carrier{profile, kCarrierPattern};
  const bool knows_running =
      profile.event_of(Quantity::kCpuTime) || profile.event_of(Quantity::kWallTime);
  const auto pool_of = by_name_of_thread(
      profile, [&](ThreadId id) { return pool_name(profile.threads[raw(id)].name); });
  std::map<ProcessId, std::map<std::string, std::uint64_t>> ran_by_pool;
  const Selection running = input.selection.event().quantity == Quantity::kWallTime
                                ? in_state(input.selection, ThreadState::kRunning)
                                : cpu_time_of(input.selection);
  for (const Sample* tick : running.samples)
    ran_by_pool[profile.process_of(*tick)][pool_of(*tick)] += tick->weight;
  for (const SelectedProcess& selected : input.processes) {
    const Selection waits = waits_for_cpu(selected.own, on_carrier);
    if (ratio(waits.total, waits.duration) < (knows_running ? kLeastWaitingThreads : 1) ||
        is_throttled(selected))
      continue;
    auto& pools = ran_by_pool[selected.statistics.process];
    std::uint64_t ran = 0;
    for (const auto& pool : pools) ran += pool.second;
    if (waits.total >= ran) {
      findings.push_back(
          starved(input, selected, waits, knows_running ? std::optional{ran} : std::nullopt, ""));
      continue;
    }
    // One pool can starve beside others that run.
    for (const auto& [pool, its_waits] : split_by(waits, pool_of)) {
      if (its_waits.total / 3 >= pools[pool] &&
          ratio(its_waits.total, waits.duration) >= kLeastWaitingThreads)
        findings.push_back(starved(input, selected, its_waits, pools[pool], pool));
    }
  }
}

void find_pinned_threads(const RuleInput& input, std::vector<Finding>& findings) {
  for (const SelectedProcess& selected : input.processes) {
    if (auto found = pinned_thread(input, selected)) findings.push_back(std::move(*found));
  }
}

}  // namespace jvmbpf
