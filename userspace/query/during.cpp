#include "userspace/query/during.h"

#include <absl/strings/str_join.h>
#include <absl/strings/strip.h>
#include <fnmatch.h>

#include <algorithm>
#include <set>

#include "userspace/profile/ranges.h"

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

Result<ChosenCalls> ChosenCalls::of(const Profile& profile, const View& view) {
  const std::string name{absl::StripPrefix(view.during, "java:")};
  ChosenCalls calls{profile};
  for (const Span& span : profile.spans) {
    if (!can_be_chosen(span)) continue;
    if (span.name != name && ::fnmatch(name.c_str(), span.name.c_str(), FNM_NOESCAPE) != 0)
      continue;
    ++calls.named_;
    if (span.whole_duration() < view.slower_than) continue;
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
  if (sample.is_spread) return false;
  const Thread& thread = profile_->threads[raw(sample.thread)];
  const auto found = ranges_.find({thread.process, thread.tid});
  if (found == ranges_.end()) return false;
  // A call lies in another only if it ends there. Samples' times are rounded down to microseconds.
  const bool is_call = profile_->events[raw(sample.event)].quantity == Quantity::kCallTime;
  const Nanos last = is_call ? sample.end() : sample.time;
  const auto range = std::ranges::lower_bound(found->second, last, {}, &TimeRange::to);
  return range != found->second.end() &&
         range->from <= sample.time + (sample.duration > 0 ? kMicrosecond : 0);
}

std::string default_event_during(const Profile& profile) {
  auto event = std::ranges::find(profile.events, Quantity::kWallTime, &Event::quantity);
  if (event == profile.events.end()) {
    event = std::ranges::find_if(
        profile.events, [](const Event& each) { return each.quantity != Quantity::kCallTime; });
  }
  return event == profile.events.end() ? "" : event->name;
}

}  // namespace jvmbpf
