#include "userspace/profile/selection.h"

#include <absl/container/flat_hash_map.h>
#include <re2/re2.h>

#include <algorithm>
#include <map>
#include <memory>

#include "base/usage_error.h"
#include "userspace/profile/during.h"
#include "userspace/profile/frame_name.h"
#include "userspace/profile/idle_filter.h"
#include "userspace/profile/time_range.h"

namespace jvmbpf {
namespace {

constexpr std::uint64_t kLongestWait = std::uint64_t{1} << 60;  // So that no sum overflows.

// Matches what any of its patterns does.
class AnyPattern {
 public:
  Result<void> add(std::string_view option, const std::string& pattern) {
    const RE2& compiled = *patterns_.emplace_back(std::make_unique<RE2>(pattern, RE2::Quiet));
    if (compiled.ok()) return {};
    return usage_error(std::string{option} + ": bad regular expression: " + compiled.error())
        .with_hint("put a backslash before characters such as ( [ $ to mean themselves");
  }
  [[nodiscard]] bool empty() const { return patterns_.empty(); }
  [[nodiscard]] bool matches(std::string_view text) const {
    return std::ranges::any_of(patterns_, [&](const auto& pattern) {
      return RE2::PartialMatch({text.data(), text.size()}, *pattern);
    });
  }

 private:
  std::vector<std::unique_ptr<RE2>> patterns_;
};

// --include and --exclude. A cut stack's `[cut: REASON]` counts as a frame.
class StackFilter {
 public:
  Result<void> prepare(const Profile& profile, const View& view) {
    for (const std::string& pattern : view.include) TRY(include_.add("--include", pattern));
    for (const std::string& pattern : view.exclude) TRY(exclude_.add("--exclude", pattern));
    if (include_.empty() && exclude_.empty()) return {};
    std::vector<std::uint8_t> by_frame(profile.frames.size());
    absl::flat_hash_map<const char*, std::uint8_t> by_name;  // Equal strings have one address.
    for (std::uint32_t id = 0; id < by_frame.size(); ++id) {
      const std::string_view name = profile.frames[FrameId{id}].name;
      const auto [entry, added] = by_name.try_emplace(name.data());
      if (added) entry->second = marks_of(name);
      by_frame[id] = entry->second;
    }
    by_stack_.resize(profile.stacks.size());
    for (std::size_t id = 1; id < by_stack_.size(); ++id) {
      const StackNode& node = profile.stacks[id];
      by_stack_[id] = by_stack_[raw(node.parent)] | by_frame[raw(node.frame)];
    }
    for (const std::string& reason : profile.cut_reasons) {
      by_cut_.push_back(reason.empty() ? 0 : marks_of(cut_label(reason)));
    }
    return {};
  }

  [[nodiscard]] bool keeps(const Sample& sample) const {
    if (by_stack_.empty()) return true;
    const int marks = by_stack_[raw(sample.stack)] | by_cut_[sample.cut];
    return (marks & kExcluded) == 0 && (include_.empty() || (marks & kIncluded) != 0);
  }

 private:
  static constexpr std::uint8_t kIncluded = 1, kExcluded = 2;
  [[nodiscard]] std::uint8_t marks_of(std::string_view name) const {
    return (include_.matches(name) ? kIncluded : 0) | (exclude_.matches(name) ? kExcluded : 0);
  }

  AnyPattern include_, exclude_;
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
    const auto [verdict, added] = verdicts_.try_emplace({sample.thread, sample.cpu, sample.state});
    if (added) {
      verdict->second = std::ranges::all_of(by_key_, [&](const auto& entry) {
        return entry.second.matches(key_value(profile, sample, entry.first));
      });
    }
    return verdict->second;
  }

 private:
  std::map<GroupKey, AnyPattern> by_key_;
  absl::flat_hash_map<std::tuple<ThreadId, std::uint16_t, ThreadState>, bool> verdicts_;
};

Result<EventId> find_event(const Profile& profile, const std::string& name) {
  std::string recorded;
  for (std::size_t id = 0; id < profile.events.size(); ++id) {
    if (name.empty() || profile.events[id].name == name) return static_cast<EventId>(id);
    recorded += (id == 0 ? "" : ", ") + profile.events[id].name;
  }
  return Error{"the event '" + name + "' was not recorded"}.with_hint("this input has " + recorded);
}

// `process` is the default of --by, so it passes, and adds no frame.
Result<void> check_keys_are_known(const Profile& profile, const View& view) {
  if (profile.format_version != 0) return {};
  const auto unknown = [](const std::string& option, GroupKey key) {
    const std::string& name = group_key_names()[raw(key)];
    return usage_error(option + " " + name + ": folded stacks don't say which " + name + " it was")
        .with_hint("they hold only frames, which --include and --exclude select");
  };
  for (const GroupKey key : view.by) {
    if (key != GroupKey::kProcess) return unknown("--by", key);
  }
  if (!view.where.empty()) return unknown("--where", view.where.front().key);
  return {};
}

// The part of a sample that lies in the range, or null. A range that ends with the recording is
// open.
const Sample* part_within(const Sample& sample, bool lasts, bool has_end, Selection& selection) {
  if (has_end && sample.time >= selection.to) return nullptr;
  if (!lasts || sample.state == ThreadState::kRunning) {
    return sample.time >= selection.from ? &sample : nullptr;
  }
  const Nanos end = sample.time + static_cast<Nanos>(std::min(sample.weight, kLongestWait));
  const Nanos from = std::max(sample.time, selection.from);
  const Nanos to = has_end ? std::min(end, selection.to) : end;
  if (from == sample.time && to == end) return &sample;
  if (to <= from) return nullptr;
  if (!selection.trimmed) selection.trimmed = std::make_shared<std::deque<Sample>>();
  Sample& part = selection.trimmed->emplace_back(sample);
  part.time = from;
  part.weight = static_cast<std::uint64_t>(to - from);
  return &part;
}

}  // namespace

std::vector<TimeRange> recorded_parts(const Profile& profile) {
  std::vector<TimeRange> parts = profile.recorded;
  if (parts.empty()) parts.push_back({0, profile.duration});
  for (TimeRange& part : parts) {
    part = {std::max<Nanos>(part.from, 0), std::min(part.to, profile.duration)};
  }
  std::erase_if(parts, [](const TimeRange& part) { return part.to <= part.from; });
  merge_ranges(parts);
  return parts;
}

Nanos recorded_within(const Profile& profile, const TimeRange& range) {
  Nanos total = 0;
  for (const TimeRange& part : recorded_parts(profile)) {
    total += std::max<Nanos>(std::min(part.to, range.to) - std::max(part.from, range.from), 0);
  }
  return total;
}

bool has_lasting_samples(const Event& event) {
  return event.name == "wall" || event.name == "offcpu" || event.name == "io";
}

Result<Selection> select_samples(const Profile& profile, const View& view) {
  TRY_VALUE(range,
            parse_time_range(view.from, view.to, profile.info.start_unix_time, profile.duration));
  StackFilter stacks;
  TRY(stacks.prepare(profile, view));
  KeysFilter keys;
  TRY(keys.prepare(view));
  Selection selection{.from = range.from,
                      .to = range.to,
                      .duration = recorded_within(profile, range),
                      .count = view.count,
                      .unit = "count"};
  if (profile.events.empty()) return selection;  // Cut before its first chunk.
  TRY(check_keys_are_known(profile, view));
  std::optional<ChosenCalls> calls;
  if (!view.during.empty()) {
    TRY_VALUE(chosen, ChosenCalls::of(profile, view));
    calls = std::move(chosen);
  }
  TRY_VALUE(event, find_event(profile, calls && view.event.empty() ? default_event_during(profile)
                                                                   : view.event));
  selection.event = event;
  if (!view.count) selection.unit = profile.events[raw(event)].unit;

  const bool has_end = range.to < profile.duration;
  selection.samples.reserve(profile.samples.size());
  const bool lasts = has_lasting_samples(profile.events[raw(event)]);
  const auto idle = view.no_idle ? std::make_unique<IdleFilter>(profile) : nullptr;
  for (const Sample& sample : profile.samples) {
    if (sample.event != event || !stacks.keeps(sample) || (idle && idle->is_idle(sample))) continue;
    if (calls && !calls->contain(sample)) continue;
    const Sample* part = part_within(sample, lasts, has_end, selection);
    if (part == nullptr || !keys.keeps(profile, sample)) continue;
    selection.samples.push_back(part);
    selection.total += selection.value(*part);
  }
  return selection;
}

bool covers_reading(const Profile& profile, const Selection& selection, Nanos time) {
  return time > selection.from && (time <= selection.to || selection.to >= profile.duration);
}

}  // namespace jvmbpf
