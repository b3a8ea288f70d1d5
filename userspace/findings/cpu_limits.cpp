// A process can't have more CPU time: its cgroup has a limit, or its work is on one thread.

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/units.h"
#include "userspace/findings/rule.h"
#include "userspace/query/group.h"
#include "userspace/query/programs.h"

namespace jvmbpf {
namespace {

// Shares of the time that was recorded.
constexpr double kThrottledShare = 0.05;
constexpr double kPinnedShare = 0.90;

std::optional<Finding> throttled_cgroup(const SelectedProcess& selected) {
  const Nanos throttled = selected.statistics.throttled;
  const Nanos duration = selected.own.duration;
  if (duration <= 0 || ratio(throttled, duration) < kThrottledShare) return std::nullopt;
  Finding found = selected.finding("throttled", "", 0);
  found.title = process_label(selected.process) + " is held back by its CPU limit";
  found.evidence =
      fmt::format("The cgroup {} was throttled for {}, summed over CPUs, in {}.",
                  selected.process.cgroup, format_duration(throttled), format_duration(duration));
  found.advice = "Raise the limit (cpu.max, --cpus, limits.cpu), or run fewer threads at once.";
  found.share = std::min(ratio(throttled, duration), 1.0);
  return found;
}

std::optional<Finding> pinned_thread(const SelectedProcess& selected) {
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
  found.advice = "It is a bottleneck that more cores won't help, or it is spinning.";
  found.tid = thread.tid;
  return found;
}

}  // namespace

void find_throttling(const RuleInput& input, std::vector<Finding>& findings) {
  std::set<std::string_view> cgroups;
  for (const SelectedProcess& selected : input.processes) {
    if (!cgroups.insert(selected.process.cgroup).second) continue;
    if (auto found = throttled_cgroup(selected)) findings.push_back(std::move(*found));
  }
}

void find_pinned_threads(const RuleInput& input, std::vector<Finding>& findings) {
  for (const SelectedProcess& selected : input.processes) {
    if (auto found = pinned_thread(selected)) findings.push_back(std::move(*found));
  }
}

}  // namespace jvmbpf
