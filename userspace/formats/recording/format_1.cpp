#include "userspace/formats/recording/format_1.h"

#include <algorithm>
#include <map>
#include <span>
#include <string_view>
#include <utility>

#include "userspace/formats/recording/recording_format.h"

namespace jvmbpf::recording {
namespace {

enum class TimeGiven : std::uint8_t { kStart, kEnd };

struct Format1Event {
  std::string_view name;  // One that ends in a colon is the start of a name.
  Quantity quantity;
  Timing timing = Timing::kInstant;
  LeafKind leaf = LeafKind::kCode;
  TimeGiven time = TimeGiven::kStart;
  std::string_view sees_only{};
};

const Format1Event& format_1_event(std::string_view name) {
  using enum Quantity;
  using enum Timing;
  using enum LeafKind;
  using enum TimeGiven;
  static constexpr Format1Event kEvents[] = {
      {"cpu", kCpuTime},
      {"wall", kWallTime, kInterval},
      {"offcpu", kOffCpuTime, kInterval},
      {"io", kIoTime, kInterval, kPathOrPeer},
      {"lock", kLockWaitTime, kInterval, kClass, kEnd},
      {"java:", kCallTime, kInterval, kCode, kEnd},
      {"ttsp", kOther, kInterval, kCode, kEnd},
      {"alloc", kAllocatedHeap, kInstant, kClass},
      {"live", kLiveHeap, kSnapshot, kClass},
      {"histogram", kOther, kInstant, kClass},
      {"leaks", kOther, kSnapshot},
      {"exceptions", kExceptions, kInstant, kClass, kStart, "those with a new stack trace"},
  };
  static constexpr Format1Event kAnyOther{"", kOther};
  for (const Format1Event& row : kEvents) {
    if (row.name.ends_with(':') ? name.starts_with(row.name) : name == row.name) return row;
  }
  return kAnyOther;
}

}  // namespace

Event upgrade_format_1_event(const Event& event) {
  const Format1Event& row = format_1_event(event.name);
  return {event.name,
          event.unit,
          event.period,
          row.quantity,
          row.timing,
          row.leaf,
          std::string{row.sees_only}};
}

void upgrade_format_1_samples(Profile& profile, std::size_t first_sample, std::size_t first_span) {
  // In a flood a lock wait weighs more than it lasted, and only its span has the length.
  std::map<std::pair<ThreadId, Nanos>, Nanos> lock_waits;  // By their ends.
  for (const Span& span : std::span{profile.spans}.subspan(first_span)) {
    if (span.kind != "lock" || !span.thread || span.duration < 0) continue;
    lock_waits[{*span.thread, span.start + span.duration}] = span.duration;
  }
  for (Sample& sample : std::span{profile.samples}.subspan(first_sample)) {
    const Event& event = profile.events[raw(sample.event)];
    if (event.timing != Timing::kInterval) continue;
    sample.duration = static_cast<Nanos>(std::min<std::uint64_t>(sample.weight, kMaxTime));
    if (format_1_event(event.name).time == TimeGiven::kStart) {
      if (sample.state == ThreadState::kRunning) sample.duration = 0;
      continue;
    }
    // Samples' times are kept in microseconds.
    const auto wait = lock_waits.lower_bound({sample.thread, sample.time});
    if (event.quantity == Quantity::kLockWaitTime && wait != lock_waits.end() &&
        wait->first < std::pair{sample.thread, sample.time + kMicrosecond}) {
      sample.duration = wait->second;
    }
    sample.time -= sample.duration;
  }
}

}  // namespace jvmbpf::recording
