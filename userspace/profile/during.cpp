#include "userspace/profile/during.h"

#include <absl/strings/str_join.h>
#include <absl/strings/strip.h>
#include <fnmatch.h>

#include <algorithm>
#include <set>

namespace jvmbpf {
namespace {

bool can_be_chosen(const Span& span) { return span.kind == kSpanCall || span.kind == kSpanApi; }

Error no_such_calls(const Profile& profile, const std::string& name) {
  constexpr std::size_t kNamesShown = 10;
  std::set<std::string> names;
  for (const Span& span : profile.spans) {
    if (can_be_chosen(span) && names.size() < kNamesShown) names.insert(span.name);
  }
  return Error{"--during: no call or span of '" + name + "' was recorded"}.with_hint(
      names.empty() ? "record with -e wall -e java:" + name + ", and a min= that some calls reach"
                    : "this input has " + absl::StrJoin(names, ", "));
}

}  // namespace

TimeRange range_of(const Span& span) {
  constexpr Nanos kFar = Nanos{1} << 60;  // So that a damaged file overflows nothing.
  const Nanos start = std::clamp(span.start, -kFar, kFar);
  return {start, start + std::clamp<Nanos>(span.duration, 0, kFar)};
}

void merge_ranges(std::vector<TimeRange>& ranges) {
  std::ranges::sort(ranges, {}, &TimeRange::from);
  std::vector<TimeRange> merged;
  for (const TimeRange& range : ranges) {
    if (merged.empty() || range.from > merged.back().to) merged.push_back(range);
    merged.back().to = std::max(merged.back().to, range.to);
  }
  ranges = std::move(merged);
}

Result<ChosenCalls> ChosenCalls::of(const Profile& profile, const View& view) {
  const std::string name{absl::StripPrefix(view.during, "java:")};
  ChosenCalls calls{profile};
  for (const Span& span : profile.spans) {
    if (!can_be_chosen(span)) continue;
    if (span.name != name && ::fnmatch(name.c_str(), span.name.c_str(), FNM_NOESCAPE) != 0)
      continue;
    ++calls.named_;
    if (span.duration < view.slower_than) continue;
    if (!span.thread) {
      ++calls.without_thread_;
      continue;
    }
    calls.spans_.push_back(&span);
    calls.ranges_[{span.process, profile.threads[raw(*span.thread)].tid}].push_back(range_of(span));
  }
  if (calls.named_ == 0) return no_such_calls(profile, name);
  for (auto& entry : calls.ranges_) merge_ranges(entry.second);
  return calls;
}

bool ChosenCalls::contain(const Sample& sample) const {
  const Thread& thread = profile_->threads[raw(sample.thread)];
  const auto found = ranges_.find({thread.process, thread.tid});
  if (found == ranges_.end()) return false;
  const auto range = std::ranges::lower_bound(found->second, sample.time, {}, &TimeRange::to);
  return range != found->second.end() && range->from <= sample.time;
}

std::string default_event_during(const Profile& profile) {
  if (std::ranges::count(profile.events, "wall", &Event::name) != 0) return "wall";
  const auto other = std::ranges::find_if(
      profile.events, [](const Event& event) { return !event.name.starts_with("java:"); });
  return other == profile.events.end() ? "" : other->name;
}

}  // namespace jvmbpf
