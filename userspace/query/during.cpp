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
  const auto found = ranges.find(profile.key_of(sample.thread));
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
    if (span.kind == kSpanTask && span.thread && calls.matches(span.name) &&
        request_duration_of_task(span) >= view.slower_than) {
      calls.in_tasks_[profile.key_of(*span.thread)].push_back(range_of(span));
    }
    if (!calls.names(span)) continue;
    ++calls.named_;
    if (span.whole_duration() < view.slower_than) continue;
    if (!span.thread) {
      ++calls.without_thread_;
      continue;
    }
    calls.spans_.push_back(&span);
    const ThreadKey thread = profile.key_of(*span.thread);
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
  for (Ranges* ranges : {&calls.in_calls_, &calls.serving_, &calls.in_tasks_}) {
    for (auto& entry : *ranges) merge_ranges(entry.second);
  }
  return calls;
}

bool ChosenCalls::matches(const std::string& name) const {
  return name == name_ || ::fnmatch(name_.c_str(), name.c_str(), FNM_NOESCAPE) == 0;
}

bool ChosenCalls::names(const Span& span) const {
  return can_be_chosen(span) && matches(span.name);
}

bool ChosenCalls::has(const Span& span) const {
  return span.whole_duration() >= slower_than_ && names(span);
}

bool ChosenCalls::contain(const Sample& sample) const {
  if (sample.is_spread) return false;
  const Quantity quantity = profile_->events[raw(sample.event)].quantity;
  if (quantity == Quantity::kRequestTime) {
    // Its length is its span's, but for rounding where both were cut.
    const std::string route = key_value(*profile_, sample, GroupKey::kRequest);
    const auto first =
        requests_.lower_bound({sample.thread, route, sample.duration - kMicrosecond});
    return first != requests_.upper_bound({sample.thread, route, sample.duration + kMicrosecond});
  }
  if (lies_in(in_calls_, *profile_, sample)) return true;
  // Not all that a thread does while it serves a request is that request's.
  if (!profile_->labels[raw(sample.labels)].contains(kLabelRequest)) return false;
  // These have a task's time already, as its caller's wait.
  const bool has_waits = quantity == Quantity::kWallTime || quantity == Quantity::kOffCpuTime;
  return lies_in(serving_, *profile_, sample) ||
         (!has_waits && lies_in(in_tasks_, *profile_, sample));
}

}  // namespace jvmbpf
