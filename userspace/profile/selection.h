#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "base/result.h"
#include "userspace/profile/profile.h"
#include "userspace/profile/view.h"

namespace jvmbpf {

// The samples that a View keeps. It borrows them from the Profile.
struct Selection {
  EventId event{};
  std::vector<const Sample*> samples;  // In the profile's order.
  Nanos from = 0;                      // The time range, within the recording.
  Nanos to = 0;
  Nanos duration = 0;  // How much of the range was recorded: merged files can leave gaps.
  bool count = false;
  std::string unit;         // Of value(): the event's, or "count".
  std::uint64_t total = 0;  // The sum of value().
  // The parts within the range of waits that cross its ends. `samples` points here for those.
  std::shared_ptr<std::deque<Sample>> trimmed{};

  [[nodiscard]] std::uint64_t value(const Sample& sample) const {
    return count ? sample.count : sample.weight;
  }
};

// The times that the inputs cover: in order, not touching, and none of them empty.
std::vector<TimeRange> recorded_parts(const Profile& profile);
Nanos recorded_within(const Profile& profile, const TimeRange& range);
inline Nanos recorded_time(const Profile& profile) {
  return recorded_within(profile, {0, profile.duration});
}

// Whether a sample of this event, unless it is a running tick, lasts from its time for its weight.
bool has_lasting_samples(const Event& event);

// Fails on an event that was not recorded, or a bad pattern or time. Keeping nothing is no failure.
Result<Selection> select_samples(const Profile& profile, const View& view);

// Whether a gauge reading of that time belongs to the selection's range. A reading covers the time
// before it.
bool covers_reading(const Profile& profile, const Selection& selection, Nanos time);

}  // namespace jvmbpf
