#include "userspace/query/sample_filter.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <map>
#include <optional>
#include <tuple>

#include "userspace/profile/request_span.h"
#include "userspace/query/any_pattern.h"
#include "userspace/query/frame_name.h"
#include "userspace/query/idle_filter.h"
#include "userspace/query/stack_marks.h"

namespace jvmbpf {
namespace {

// --include, --exclude and --focus. For the first two, `[cut: REASON]` counts as a frame.
class StackFilter {
 public:
  Result<void> prepare(const Profile& profile, const View& view) {
    for (const std::string& pattern : view.include) TRY(include_.add("--include", pattern));
    for (const std::string& pattern : view.exclude) TRY(exclude_.add("--exclude", pattern));
    for (const std::string& pattern : view.focus) TRY(focus_.add("--focus", pattern));
    if (include_.empty() && exclude_.empty() && focus_.empty()) return {};
    absl::flat_hash_map<const char*, std::uint8_t> by_name;  // Equal strings have one address.
    by_stack_ = mark_stacks(profile, [&](const Frame& frame) {
      const auto [entry, added] = by_name.try_emplace(frame.name.data());
      if (added) entry->second = marks_of(frame.name);
      return entry->second;
    });
    for (const std::string& reason : profile.cut_reasons) {
      by_cut_.push_back(reason.empty() ? 0 : marks_of(cut_label(reason)) & ~kFocused);
    }
    return {};
  }

  [[nodiscard]] bool is_used() const { return !by_stack_.empty(); }
  [[nodiscard]] bool keeps(const Sample& sample) const {
    if (!is_used()) return true;
    const int marks = by_stack_[raw(sample.stack)] | by_cut_[sample.cut];
    return (marks & kExcluded) == 0 && (include_.empty() || (marks & kIncluded) != 0) &&
           (focus_.empty() || (marks & kFocused) != 0);
  }

 private:
  static constexpr std::uint8_t kIncluded = 1, kExcluded = 2, kFocused = 4;
  [[nodiscard]] std::uint8_t marks_of(std::string_view name) const {
    return (include_.matches(name) ? kIncluded : 0) | (exclude_.matches(name) ? kExcluded : 0) |
           (focus_.matches(name) ? kFocused : 0);
  }

  AnyPattern include_, exclude_, focus_;
  std::vector<std::uint8_t> by_stack_, by_cut_;
};

// --where.
class KeysFilter {
 public:
  Result<void> prepare(const View& view) {
    for (const KeyFilter& filter : view.where)
      TRY(by_key_[filter.key].add("--where", filter.pattern));
    return {};
  }

  bool keeps(const Profile& profile, const Sample& sample) {
    if (by_key_.empty()) return true;
    const auto [verdict, added] =
        verdicts_.try_emplace({sample.thread, sample.cpu, sample.state, sample.labels});
    if (added) {
      verdict->second = std::ranges::all_of(by_key_, [&](const auto& entry) {
        return entry.second.matches(key_value(profile, sample, entry.first));
      });
    }
    return verdict->second;
  }

  [[nodiscard]] bool keeps_request(const Profile& profile, const Span& span) const {
    return std::ranges::all_of(by_key_, [&](const auto& entry) {
      const auto& [key, pattern] = entry;
      if (key == GroupKey::kCpu || !span.thread) return true;
      if (!key.is_label())
        return pattern.matches(key_value(profile, {.thread = *span.thread}, key));
      const std::string_view value =
          key == GroupKey::kRequest ? span.name : span.detail(key.name());
      return pattern.matches(value.empty() ? kUnknownValue : value);
    });
  }

  [[nodiscard]] bool keeps(const Process& process) const {
    return std::ranges::all_of(by_key_, [&](const auto& entry) {
      return !entry.first.is_of_process() || entry.second.matches(key_value(process, entry.first));
    });
  }
  [[nodiscard]] bool narrows_processes() const {
    return std::ranges::any_of(by_key_,
                               [](const auto& entry) { return !entry.first.is_of_process(); });
  }

 private:
  std::map<GroupKey, AnyPattern> by_key_;
  absl::flat_hash_map<std::tuple<ThreadId, std::uint16_t, ThreadState, LabelsId>, bool> verdicts_;
};

}  // namespace

struct SampleFilter::Parts {
  StackFilter stacks;
  KeysFilter keys;
  std::optional<IdleFilter> idle;
  std::optional<ChosenCalls> calls;
};

SampleFilter::SampleFilter(const Profile& profile)
    : profile_(profile), parts_(std::make_unique<Parts>()) {}
SampleFilter::~SampleFilter() = default;

Result<std::shared_ptr<SampleFilter>> SampleFilter::of(const Profile& profile, const View& view) {
  auto filter = std::make_shared<SampleFilter>(profile);
  Parts& parts = *filter->parts_;
  TRY(parts.stacks.prepare(profile, view));
  TRY(parts.keys.prepare(view));
  if (view.no_idle) parts.idle.emplace(profile, view.mine);
  if (!view.during.empty() && !profile.events.empty()) {
    TRY_VALUE(calls, ChosenCalls::of(profile, view));
    parts.calls = std::move(calls);
  }
  return filter;
}

bool SampleFilter::keeps(const Sample& sample) {
  Parts& parts = *parts_;
  return parts.stacks.keeps(sample) && !(parts.idle && parts.idle->is_idle(sample)) &&
         (!parts.calls || parts.calls->contain(sample)) && parts.keys.keeps(profile_, sample);
}

bool SampleFilter::keeps(const Process& process) const { return parts_->keys.keeps(process); }

bool SampleFilter::keeps_request(const Span& span) const {
  return parts_->keys.keeps_request(profile_, span) && (!parts_->calls || parts_->calls->has(span));
}

bool SampleFilter::narrows_processes() const {
  return parts_->stacks.is_used() || parts_->keys.narrows_processes() || parts_->calls;
}

const ChosenCalls* SampleFilter::calls() const { return parts_->calls ? &*parts_->calls : nullptr; }

}  // namespace jvmbpf
