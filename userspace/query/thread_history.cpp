#include "userspace/query/thread_history.h"

#include <algorithm>

#include "userspace/profile/ranges.h"

namespace jvmbpf {
namespace {

Nanos end_of_sighting(const Sample* sample) { return time_seen(*sample).to; }

}  // namespace

TimeRange time_seen(const Sample& sample) {
  if (sample.seen_after_us == 0 && sample.duration > 0) return {sample.time, sample.end()};
  return {sample.seen_at(), sample.seen_at() + kMicrosecond};
}

ActivityEvents::ActivityEvents(const Profile& profile)
    : running(profile.event_of(Quantity::kWallTime)), waiting(running) {
  if (running) return;
  running = profile.event_of(Quantity::kCpuTime);
  waiting = profile.event_of(Quantity::kOffCpuTime);
}

ThreadHistory::ThreadHistory(const Profile& profile) {
  const ActivityEvents events{profile};
  is_whole_ = events.running && events.waiting;
  for (const Sample& sample : profile.unsplit_samples()) {
    if (events.have(sample)) by_thread_[profile.key_of(sample.thread)].push_back(&sample);
  }
  for (auto& entry : by_thread_) std::ranges::stable_sort(entry.second, {}, end_of_sighting);
}

std::vector<Sighting> ThreadHistory::within(ThreadKey thread, TimeRange time) const {
  std::vector<Sighting> sightings;
  const auto found = by_thread_.find(thread);
  if (found == by_thread_.end()) return sightings;
  const std::vector<const Sample*>& samples = found->second;
  for (auto each = std::ranges::upper_bound(samples, time.from, {}, end_of_sighting);
       each != samples.end(); ++each) {
    const Sample& sample = **each;
    const TimeRange seen = time_seen(sample);
    const TimeRange part = intersection(seen, time);
    if (part.to <= part.from) break;
    const double share =
        static_cast<double>(part.to - part.from) / static_cast<double>(seen.to - seen.from);
    sightings.push_back({&sample, part, share * static_cast<double>(sample.weight),
                         static_cast<std::uint64_t>(seen.to - seen.from) == sample.weight});
  }
  return sightings;
}

}  // namespace jvmbpf
