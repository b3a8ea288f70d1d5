// Rings of threads that wait for each other's locks.

#include <absl/strings/str_join.h>
#include <fmt/core.h>

#include <algorithm>

#include "base/units.h"
#include "userspace/findings/rule.h"
#include "userspace/profile/ranges.h"
#include "userspace/query/programs.h"

namespace jvmbpf {
namespace {

// A thread's latest run of waits for one holder.
struct StuckThread {
  const Sample* last = nullptr;
  ThreadKey holder;
  TimeRange time;
  std::uint64_t waited = 0;
  Nanos last_seen = 0;  // Doing anything.
};

std::map<ThreadKey, StuckThread> stuck_threads(const Selection& selection) {
  constexpr Nanos kGap =
      50 * kMillisecond;  // Up to JDK 23, one waiter of a monitor wakes each second.
  const Profile& profile = selection.profile;
  std::map<ThreadKey, StuckThread> threads;
  for (const Sample* sample : selection.samples) {
    if (sample->is_spread) continue;
    StuckThread& thread = threads[profile.key_of(sample->thread)];
    thread.last_seen = std::max(thread.last_seen, sample->end());
    if (!waits_for_lock(profile, *sample) || sample->wakers == WakersId{}) continue;
    const auto wakers = profile.wakers_of(*sample);
    if (!wakers.back().thread) continue;
    const ThreadKey holder = profile.key_of(*wakers.back().thread);
    const Nanos from = wakers.size() == 1
                           ? sample->time
                           : std::clamp(wakers.back().time.from, sample->time, sample->end());
    if (thread.last == nullptr || holder != thread.holder || from > thread.time.to + kGap) {
      thread = {.holder = holder, .time = {from, from}, .last_seen = thread.last_seen};
    }
    thread.last = sample;
    thread.time.to = std::max(thread.time.to, sample->end());
    thread.waited += static_cast<std::uint64_t>(sample->end() - from);
  }
  std::erase_if(threads, [](const auto& entry) {
    const StuckThread& thread = entry.second;
    return thread.last == nullptr || thread.last_seen > thread.time.to + kGap ||
           ratio(thread.waited, thread.time.to - thread.time.from) < 0.95;
  });
  return threads;
}

std::optional<Finding> deadlock_of(const RuleInput& input, const SelectedProcess& selected,
                                   std::span<const StuckThread> ring) {
  constexpr Nanos kLongEnough = 400 * kMillisecond;
  constexpr std::size_t kMostTold = 6;
  const Profile& profile = input.selection.profile;
  TimeRange together = ring.front().time;
  std::vector<std::string> links, sites;
  for (const StuckThread& thread : ring) {
    together = intersection(together, thread.time);
    if (links.size() == kMostTold) continue;
    const std::string_view site = input.own_code.site_of(thread.last->stack);
    links.push_back(
        fmt::format("{} waits in {} for {}", profile.threads[raw(thread.last->thread)].name, site,
                    profile.threads[raw(*profile.wakers_of(*thread.last).back().thread)].name));
    sites.push_back(literal_pattern(site));
  }
  if (together.to - together.from < kLongEnough) return std::nullopt;
  Finding found = selected.finding("deadlock", "", 0);
  const Nanos length = together.to - together.from;
  const bool is_over = together.to < input.selection.to - kSecond;
  found.title = fmt::format("{} of {} {} deadlocked", counted(ring.size(), "thread"),
                            process_label(selected.process), is_over ? "were" : "are");
  found.evidence = fmt::format("{}. They {} {}.", absl::StrJoin(links, ", and "),
                               is_over ? "did for" : "have for the last", format_duration(length));
  found.advice =
      "Take these locks in one order everywhere. Unless a wait has a timeout, only a restart ends "
      "it.";
  const StackId stack = ring.front().last->stack;
  found.site = with_usual_line(profile, input.own_code.site_of(stack), {{stack, 1}});
  found.share = 1;
  found.cost = as_cost(is_over ? static_cast<std::uint64_t>(length) * ring.size() : UINT64_MAX);
  found.frame_pattern = absl::StrJoin(sites, "|");
  return found;
}

}  // namespace

void find_deadlocks(const RuleInput& input, std::vector<Finding>& findings) {
  for (const SelectedProcess& selected : input.processes) {
    // Each waits for one other, so a path either ends, or runs into a ring.
    for (auto threads = stuck_threads(selected.own); !threads.empty();) {
      std::vector<ThreadKey> keys;
      std::vector<StuckThread> path;
      for (ThreadKey next = threads.begin()->first; auto entry = threads.extract(next);
           next = path.back().holder) {
        keys.push_back(next);
        path.push_back(entry.mapped());
      }
      const auto ring =
          std::span{path}.subspan(std::ranges::find(keys, path.back().holder) - keys.begin());
      if (auto found = ring.size() > 1 ? deadlock_of(input, selected, ring) : std::nullopt)
        findings.push_back(std::move(*found));
    }
  }
}

}  // namespace jvmbpf
