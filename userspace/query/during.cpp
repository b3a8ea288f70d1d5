#include "userspace/query/during.h"

#include <absl/strings/str_join.h>
#include <absl/strings/strip.h>
#include <fnmatch.h>

#include <algorithm>
#include <set>

#include "userspace/profile/ranges.h"
#include "userspace/profile/request_span.h"

namespace jvmbpf {
namespace {

bool can_be_chosen(const Span& span) {
  return span.kind == kSpanCall || span.kind == kSpanApi || span.kind == kSpanRequest;
}

Error no_such_calls(const Profile& profile, const std::string& name) {
  constexpr std::size_t kNamesShown = 10;
  std::set<std::string> names;
  for (const Span& span : profile.spans) {
    if (can_be_chosen(span) && names.size() < kNamesShown) names.insert(span.name);
  }
  const Error error{"--during: no call or span of '" + name + "' was recorded"};
  if (!names.empty()) return error.with_hint("this input has " + absl::StrJoin(names, ", "));
  if (name.find('/') != std::string::npos) return error.with_hint("record with -e wall -e http");
  return error.with_hint("record with -e wall -e java:" + name +
                         ", and a min= that some calls reach");
}

bool lies_in(const ChosenCalls::Ranges& ranges, const Profile& profile, const Sample& sample) {
  const Thread& thread = profile.threads[raw(sample.thread)];
  const auto found = ranges.find({thread.process, thread.tid});
  if (found == ranges.end()) return false;
  // A call lies in another only if it ends there. Samples' times are rounded down to microseconds.
  const bool is_call = profile.events[raw(sample.event)].quantity == Quantity::kCallTime;
  const Nanos last = is_call ? sample.end() : sample.seen_at();
  const auto range = std::ranges::lower_bound(found->second, last, {}, &TimeRange::to);
  return range != found->second.end() &&
         range->from <= sample.seen_at() + (sample.duration > 0 ? kMicrosecond : 0);
}

}  // namespace

ChosenCalls::ChosenCalls(const Profile& profile, const View& view)
    : profile_(&profile),
      name_(absl::StripPrefix(view.during, "java:")),
      slower_than_(view.slower_than) {}

Result<ChosenCalls> ChosenCalls::of(const Profile& profile, const View& view) {
  ChosenCalls calls{profile, view};
  for (const Span& span : profile.spans) {
    if (!calls.names(span)) continue;
    ++calls.named_;
    if (span.whole_duration() < view.slower_than) continue;
    if (!span.thread) {
      ++calls.without_thread_;
      continue;
    }
    calls.spans_.push_back(&span);
    const std::pair thread{span.process, profile.threads[raw(*span.thread)].tid};
    if (span.kind != kSpanRequest) {
      calls.in_calls_[thread].push_back(range_of(span));
      continue;
    }
    calls.requests_.emplace(*span.thread, span.name, span.duration);
    if (const TimeRange served = facts_of_request(span).served; served.from < served.to) {
      calls.serving_[thread].push_back(served);
    }
  }
  if (calls.named_ == 0) return no_such_calls(profile, calls.name_);
  for (auto& entry : calls.in_calls_) merge_ranges(entry.second);
  for (auto& entry : calls.serving_) merge_ranges(entry.second);
  return calls;
}

bool ChosenCalls::names(const Span& span) const {
  return can_be_chosen(span) &&
         (span.name == name_ || ::fnmatch(name_.c_str(), span.name.c_str(), FNM_NOESCAPE) == 0);
}

bool ChosenCalls::has(const Span& span) const {
  return span.whole_duration() >= slower_than_ && names(span);
}

bool ChosenCalls::contain(const Sample& sample) const {
  if (sample.is_spread) return false;
  if (profile_->events[raw(sample.event)].quantity == Quantity::kRequestTime) {
    // Its length is its span's, but for rounding where both were cut.
    const std::string route = key_value(*profile_, sample, GroupKey::kRequest);
    const auto first =
        requests_.lower_bound({sample.thread, route, sample.duration - kMicrosecond});
    return first != requests_.upper_bound({sample.thread, route, sample.duration + kMicrosecond});
  }
  // Not all that a thread does while it serves a request is that request's.
  return lies_in(in_calls_, *profile_, sample) ||
         (sample.labels != LabelsId{} && lies_in(serving_, *profile_, sample));
}

std::string default_event_during(const Profile& profile) {
  auto event = std::ranges::find(profile.events, Quantity::kWallTime, &Event::quantity);
  if (event == profile.events.end()) {
    event = std::ranges::find_if(profile.events, [](const Event& each) {
      return each.quantity != Quantity::kCallTime && each.quantity != Quantity::kRequestTime;
    });
  }
  return event == profile.events.end() ? "" : event->name;
}

}  // namespace jvmbpf
