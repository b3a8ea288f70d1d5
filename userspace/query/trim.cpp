#include "userspace/query/trim.h"

#include <algorithm>
#include <span>
#include <vector>

#include "userspace/query/cut.h"
#include "userspace/query/readings.h"

namespace jvmbpf {

ProfileMark ProfileMark::of(const Profile& profile) {
  return {std::ssize(profile.samples), std::ssize(profile.gauges), std::ssize(profile.spans),
          std::ssize(profile.recorded)};
}

template <typename Item>
static void cut_each(std::vector<Item>& items, std::ptrdiff_t first, TimeRange range) {
  auto end = items.begin() + first;
  for (auto item = end; item != items.end(); ++item) {
    if (auto part = cut_to(*item, range)) *end++ = std::move(*part);
  }
  items.erase(end, items.end());
}

void trim_since(const ProfileMark& mark, TimeRange kept, TimeRange whole, Profile& profile) {
  const TimeRange range = with_open_ends(kept, whole);
  const std::vector<Gauge> gauges = cut_gauges(std::span{profile.gauges}.subspan(mark.gauges),
                                               std::span{profile.spans}.subspan(mark.spans), range);
  profile.gauges.resize(mark.gauges);
  profile.gauges.insert(profile.gauges.end(), gauges.begin(), gauges.end());
  cut_each(profile.samples, mark.samples, range);
  cut_each(profile.spans, mark.spans, range);
  for (auto part = profile.recorded.begin() + mark.recorded; part != profile.recorded.end();
       ++part) {
    *part = {std::clamp(part->from, kept.from, kept.to), std::clamp(part->to, kept.from, kept.to)};
  }
}

}  // namespace jvmbpf
