// A process can't have more CPU time: its cgroup has a limit, or its work is on one thread.

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/units.h"
#include "userspace/report/findings/inquiry.h"
#include "userspace/report/text_parts.h"

namespace jvmbpf {
namespace {

// Shares of the time that was recorded.
constexpr double kThrottledShare = 0.05;
constexpr double kPinnedShare = 0.90;

std::optional<Finding> throttled_cgroup(const Suspect& suspect) {
  const Nanos throttled = suspect.statistics.throttled;
  const Nanos duration = suspect.selection.duration;
  if (duration <= 0 || ratio(throttled, duration) < kThrottledShare) return std::nullopt;
  Finding found = suspect.finding("throttled", "", 0);
  found.title = process_label(suspect.process) + " is held back by its CPU limit";
  found.evidence =
      fmt::format("The cgroup {} was throttled for {}, summed over CPUs, in {}.",
                  suspect.process.cgroup, format_duration(throttled), format_duration(duration));
  found.advice = "Raise the limit (cpu.max, --cpus, limits.cpu), or run fewer threads at once.";
  found.share = std::min(ratio(throttled, duration), 1.0);
  return found;
}

std::optional<Finding> pinned_thread(const Suspect& suspect) {
  const Nanos duration = suspect.selection.duration;
  if (duration < kSecond || suspect.selection.unit != "ns") return std::nullopt;
  std::map<ThreadId, std::uint64_t> threads;
  for (const Sample* sample : suspect.samples) threads[sample->thread] += sample->weight;
  std::erase_if(threads,
                [&](const auto& each) { return ratio(each.second, duration) < kPinnedShare; });
  if (threads.empty()) return std::nullopt;
  const auto [id, weight] =
      *std::ranges::max_element(threads, {}, [](const auto& each) { return each.second; });
  const Thread& thread = suspect.profile.threads[raw(id)];
  Finding found = suspect.finding("pinned-thread", "", weight);
  found.title =
      fmt::format("Thread {} of {} uses a whole core", thread.name, process_label(suspect.process));
  found.evidence = fmt::format(
      "It ran for {} in {}{}.", format_value(weight, "ns"), format_duration(duration),
      threads.size() > 1 ? ", as did " + counted(threads.size() - 1, "other thread") : "");
  found.advice = "It is a bottleneck that more cores won't help, or it is spinning.";
  found.tid = thread.tid;
  return found;
}

}  // namespace

void find_throttling(const Inquiry& inquiry, std::vector<Finding>& findings) {
  std::set<std::string_view> cgroups;
  for (const Suspect& suspect : inquiry.suspects) {
    if (!cgroups.insert(suspect.process.cgroup).second) continue;
    if (auto found = throttled_cgroup(suspect)) findings.push_back(std::move(*found));
  }
}

void find_pinned_threads(const Inquiry& inquiry, std::vector<Finding>& findings) {
  for (const Suspect& suspect : inquiry.suspects) {
    if (auto found = pinned_thread(suspect)) findings.push_back(std::move(*found));
  }
}

}  // namespace jvmbpf
