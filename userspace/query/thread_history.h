#pragma once

#include <absl/container/flat_hash_map.h>

#include <vector>

#include "userspace/profile/profile.h"

namespace jvmbpf {

// What a sample says of a stretch of its thread's time.
struct Sighting {
  const Sample* sample;
  TimeRange time;
  double weight;  // The nanoseconds of the stretch that it stands for.
  bool is_exact;  // It is a wait with a sample of its own, and not a tick or a pick.
};

// When its stack was true: a wait's time, or a moment.
TimeRange time_seen(const Sample& sample);

// The events that say what threads do: `wall`, or else `cpu` and `offcpu`.
struct ActivityEvents {
  explicit ActivityEvents(const Profile& profile);
  [[nodiscard]] bool have(const Sample& sample) const {
    return (sample.event == running || sample.event == waiting) && !sample.is_spread;
  }

  std::optional<EventId> running, waiting;
};

// What each thread did when. It borrows the profile's samples, as they are before any is split.
class ThreadHistory {
 public:
  explicit ThreadHistory(const Profile& profile);

  // In time order.
  [[nodiscard]] std::vector<Sighting> within(ThreadKey thread, TimeRange time) const;
  // Whether it has both the running and the waiting.
  [[nodiscard]] bool is_whole() const { return is_whole_; }

 private:
  absl::flat_hash_map<ThreadKey, std::vector<const Sample*>> by_thread_;
  bool is_whole_;
};

}  // namespace jvmbpf
