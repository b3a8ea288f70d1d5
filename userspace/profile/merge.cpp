#include "userspace/profile/merge.h"

#include <algorithm>

namespace jvmbpf {
namespace {

constexpr std::size_t kMaxSmallTableSize = 1024;

}  // namespace

std::optional<EventId> intern_event(Profile& profile, const Event& event) {
  auto& events = profile.events;
  const auto found = std::ranges::find_if(events, [&](const Event& known) {
    return known.name == event.name && known.unit == event.unit;
  });
  if (found != events.end()) {
    found->period = std::min(found->period, event.period);  // So that no sample rounds to nothing.
    return static_cast<EventId>(found - events.begin());
  }
  if (events.size() == kMaxSmallTableSize) return std::nullopt;
  events.push_back(event);
  return static_cast<EventId>(events.size() - 1);
}

std::optional<std::uint16_t> intern_cut_reason(Profile& profile, std::string_view reason) {
  auto& reasons = profile.cut_reasons;
  const auto index =
      static_cast<std::uint16_t>(std::ranges::find(reasons, reason) - reasons.begin());
  if (index == kMaxSmallTableSize) return std::nullopt;
  if (index == reasons.size()) reasons.emplace_back(reason);
  return index;
}

void renumber_threads(Profile& profile, std::span<const ThreadId> ids) {
  for (Sample& sample : profile.samples) sample.thread = ids[raw(sample.thread)];
  for (Waker& waker : profile.wakers) {
    if (waker.thread) waker.thread = ids[raw(*waker.thread)];
  }
  for (Span& span : profile.spans) {
    if (span.thread) span.thread = ids[raw(*span.thread)];
  }
}

void move_start_back(Profile& profile, Nanos unix_time) {
  const Nanos shift = profile.info.start_unix_time - unix_time;
  profile.info.start_unix_time = unix_time;
  profile.duration += shift;
  for (TimeRange& range : profile.recorded) range = {range.from + shift, range.to + shift};
  for (Sample& sample : profile.samples) sample.time += shift;
  for (Waker& waker : profile.wakers) waker.time = {waker.time.from + shift, waker.time.to + shift};
  for (Gauge& gauge : profile.gauges) gauge.time += shift;
  for (Span& span : profile.spans) span.start += shift;
}

}  // namespace jvmbpf
