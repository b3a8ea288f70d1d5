// Whose part of a process's resident memory has grown, and what holds its live objects.

#include <absl/strings/str_join.h>
#include <fmt/core.h>

#include <algorithm>

#include "base/units.h"
#include "userspace/findings/rule.h"
#include "userspace/profile/holder_path.h"
#include "userspace/profile/memory_owners.h"
#include "userspace/profile/time_sum.h"
#include "userspace/query/group.h"
#include "userspace/query/programs.h"

namespace jvmbpf {
namespace {

constexpr std::uint64_t kLeastGrowth = 32 << 20;

struct Ledgers {
  std::map<Nanos, std::map<std::string_view, std::uint64_t>> by_time;
  std::optional<Nanos> starting_until;
  bool saw_kill = false;
};

struct Growth {
  std::string_view owner;
  std::uint64_t bytes, total;
};

std::map<ProcessId, Ledgers> ledgers_in(const Selection& selection) {
  const std::vector<bool> is_selected = selected_processes(selection);
  std::map<ProcessId, Ledgers> all;
  for (const Gauge& gauge : selection.timeline->gauges) {
    if (!gauge.process || !is_selected[raw(*gauge.process)]) continue;
    const std::string_view name = gauge.name;
    if (name.starts_with(owner::kGaugePrefix))
      all[*gauge.process].by_time[gauge.time][name.substr(owner::kGaugePrefix.size())] =
          std::clamp<std::int64_t>(gauge.value, 0, std::int64_t{1} << 56);
    if (name == owner::kGaugeStarting) all[*gauge.process].starting_until = gauge.time;
    if (name == "oom_kills") all[*gauge.process].saw_kill = true;
  }
  return all;
}

// The largest first.
std::vector<Growth> growth_in(const Ledgers& ledgers) {
  auto first = ledgers.by_time.begin()->second;
  std::vector<Growth> growth;
  for (const auto& [name, bytes] : ledgers.by_time.rbegin()->second) {
    if (bytes > first[name] && !owner::takes_no_room(name))
      growth.push_back({name, bytes - first[name], bytes});
  }
  std::ranges::stable_sort(growth, std::greater{}, &Growth::bytes);
  return growth;
}

// Adds the code that touched it, if `rss` was recorded.
void explain(const RuleInput& input, ProcessId process, std::string_view name, Finding& found) {
  const Profile& profile = input.selection.profile;
  found.pid = profile.processes[raw(process)].pid;
  found.advice = fmt::format("Record it with {}.", owner::events_for(name));
  if (name == owner::kMallocFree)
    found.advice =
        "Blocks in use keep malloc from giving the free ones back. -e malloc shows who makes both.";
  const auto rss = profile.event_of(Quantity::kResidentMemory);
  if (!rss || name == owner::kMallocFree || name == owner::kHeap) return;
  found.event = profile.events[raw(*rss)].name;
  found.frame_pattern = literal_pattern("[" + std::string{name} + "]");
  const MarkedStacks is_its{profile, found.frame_pattern};
  const FoundCode code = input.code_of(input.selection.of_event(*rss).where(
      [&](const Sample& each) { return profile.process_of(each) == process && is_its.has(each); }));
  if (code.method.empty()) return;
  found.site = code.site;
  found.evidence += fmt::format(
      " {:.0f}% of that {} {}.", 100 * code.share,
      name == owner::kStacks ? "is of threads started or deepened by" : "was first touched by",
      code.text);
  found.advice = "See that it is given back, or has a limit.";
}

Finding kill_of(const RuleInput& input, ProcessId process, const Ledgers& ledgers) {
  const std::vector<Growth> growth = growth_in(ledgers);
  std::vector<std::string> parts;
  for (const Growth& each : growth) {
    if (parts.size() < 3 && each.bytes > growth.front().bytes / 20)
      parts.push_back(fmt::format("{} by {}, to {}", each.owner, format_size(each.bytes),
                                  format_size(each.total)));
  }
  Finding found{.rule = "out-of-memory", .share = 1, .cost = kMostTime};
  found.title = "The kernel killed for memory in the cgroup of " +
                process_label(input.selection.profile.processes[raw(process)]);
  found.evidence = parts.empty() ? "None of its own memory was seen to grow."
                                 : fmt::format("In {}, these grew: {}.",
                                               format_duration(ledgers.by_time.rbegin()->first -
                                                               ledgers.by_time.begin()->first),
                                               absl::StrJoin(parts, "; "));
  explain(input, process, parts.empty() ? "" : growth.front().owner, found);
  return found;
}

}  // namespace

void find_memory_growth(const RuleInput& input, std::vector<Finding>& findings) {
  const Profile& profile = input.selection.profile;
  for (auto& [process, ledgers] : ledgers_in(input.selection)) {
    if (ledgers.saw_kill && !ledgers.by_time.empty()) {
      findings.push_back(kill_of(input, process, ledgers));
      continue;
    }
    if (ledgers.starting_until)
      ledgers.by_time.erase(ledgers.by_time.begin(), ledgers.by_time.find(*ledgers.starting_until));
    if (ledgers.by_time.empty()) continue;
    const Nanos duration = ledgers.by_time.rbegin()->first - ledgers.by_time.begin()->first;
    std::uint64_t rss = 0;
    for (const auto& entry : ledgers.by_time.rbegin()->second) rss += entry.second;
    auto first = ledgers.by_time.begin()->second, last = ledgers.by_time.rbegin()->second;
    const auto change_of = [&](std::string_view name) {
      return static_cast<std::int64_t>(last[name] - first[name]);
    };
    for (const auto& [name, bytes, total] : growth_in(ledgers)) {
      if (std::cmp_less(owner::net_growth(name, change_of), std::max(kLeastGrowth, rss / 100)))
        continue;
      // It comes before what costs time only for one who has asked about memory.
      Finding found{.rule = "memory-growth",
                    .share = std::min(ratio(bytes, rss), 1.0),
                    .cost = profile.event_of(Quantity::kResidentMemory) ? kMostTime : 0};
      found.title = fmt::format("The resident memory of {} grows: {}",
                                process_label(profile.processes[raw(process)]), name);
      found.evidence = fmt::format("That grew by {} in {}, to {}.", format_size(bytes),
                                   format_duration(duration), format_size(total));
      explain(input, process, name, found);
      findings.push_back(std::move(found));
    }
  }
}

void find_heap_holders(const RuleInput& input, std::vector<Finding>& findings) {
  constexpr double kLeastShare = 0.2;
  const Profile& profile = input.selection.profile;
  for (const SelectedProcess& selected : input.processes) {
    const auto label = [&](const Sample& sample, const char* key) {
      const Labels& labels = profile.labels[raw(sample.labels)];
      return labels.contains(key) ? std::string_view{labels.at(key)} : "";
    };
    for (const auto& [root, held] :
         split_by(selected.own, [&](const Sample& each) { return label(each, kLabelHolder); })) {
      if (root.empty() || root == kUnknownHolder ||
          ratio(held.total, selected.own.total) < kLeastShare)
        continue;
      const auto paths = largest_first(
          group_by(held, [&](const Sample& each) { return label(each, kLabelHolderPath); }));
      Finding& found = findings.emplace_back(selected.finding("heap-holder", "", held.total));
      found.title =
          fmt::format("{} holds {} of the new objects that live on in {}", root,
                      format_percent(held.total, selected.whole), process_label(selected.process));
      const FoundCode code = input.code_of(held);
      found.site = code.site;
      found.evidence = fmt::format("That is {}, mostly through {}. Most was made in {}.",
                                   format_size(held.total), paths.front().key, code.text);
      found.advice = "--by holder shows every path.";
      found.cost = kMostTime;
    }
  }
}

}  // namespace jvmbpf
