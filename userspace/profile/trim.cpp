#include "userspace/profile/trim.h"

#include <algorithm>

#include "userspace/profile/recording_format.h"
#include "userspace/profile/selection.h"

namespace jvmbpf {

ProfileMark ProfileMark::of(const Profile& profile) {
  return {std::ssize(profile.samples), std::ssize(profile.gauges), std::ssize(profile.spans),
          std::ssize(profile.recorded)};
}

void trim_since(const ProfileMark& mark, TimeRange kept, bool has_end, Profile& profile) {
  const auto outside = [&](Nanos time) { return time < kept.from || (has_end && time >= kept.to); };
  std::vector<bool> lasts;
  for (const Event& event : profile.events) lasts.push_back(has_lasting_samples(event));
  for (auto sample = profile.samples.begin() + mark.samples; sample != profile.samples.end();
       ++sample) {
    if (!lasts[raw(sample->event)] || sample->state == ThreadState::kRunning) continue;
    const Nanos end = sample->time + static_cast<Nanos>(std::min<std::uint64_t>(
                                         sample->weight, recording::kMaxTime));
    const Nanos from = std::max(sample->time, kept.from);
    const Nanos to = has_end ? std::min(end, kept.to) : end;
    if (to <= from) continue;
    sample->time = from;
    sample->weight = static_cast<std::uint64_t>(to - from);
  }

  const auto drop = [](auto& items, std::ptrdiff_t first, const auto& unwanted) {
    items.erase(std::remove_if(items.begin() + first, items.end(), unwanted), items.end());
  };
  drop(profile.samples, mark.samples, [&](const Sample& sample) { return outside(sample.time); });
  drop(profile.gauges, mark.gauges, [&](const Gauge& gauge) { return outside(gauge.time - 1); });
  drop(profile.spans, mark.spans, [&](const Span& span) {
    return outside(span.start) &&
           (span.start >= kept.to || span.start + span.duration <= kept.from);
  });
  for (auto part = profile.recorded.begin() + mark.recorded; part != profile.recorded.end();
       ++part) {
    *part = {std::clamp(part->from, kept.from, kept.to), std::clamp(part->to, kept.from, kept.to)};
  }
}

}  // namespace jvmbpf
