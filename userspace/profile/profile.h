#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/frame_table.h"
#include "userspace/profile/model.h"

namespace jvmbpf {

// Stacks form a prefix tree. A node's parent always has a lower number. Equal stacks mostly share
// a number, but may have several in a long or merged recording.
enum class StackId : std::uint32_t {};
constexpr StackId kEmptyStack{0};

struct StackNode {
  StackId parent{};
  FrameId frame{};  // The leaf. Meaningless in kEmptyStack.
};

enum class LabelsId : std::uint32_t {};  // Into Profile::labels. 0 has none.

struct Waker {
  TimeRange time;  // For which it was waited for. True, whatever time its sample is given.
  std::optional<ThreadId> thread{};
  StackId stack{};          // With which it woke the thread or released the lock. May be empty.
  std::uint32_t share = 1;  // Of the wait, relative to that of the sample's other wakers.
  WakerKind kind{};
  bool is_last = true;  // Of its sample's.
};
enum class WakersId : std::uint32_t {};  // The first of them in Profile::wakers. 0 has none.
constexpr std::size_t kMostWakers = 16;

struct Sample {
  Nanos time = 0;            // An interval's start, which can be before the recording's.
  Nanos duration = 0;        // 0 for an instant. A 0.3 ms wait can weigh 10 ms.
  std::uint64_t weight = 0;  // In the event's unit.
  std::uint32_t count = 1;   // How many samples this stands for.
  StackId stack{};
  WakersId wakers{};
  ThreadId thread{};
  LabelsId labels{};
  std::int32_t seen_after_us = 0;  // Where it stands for many waits: when that of its stack began.
  EventId event{};
  std::uint16_t cpu = 0;
  std::uint16_t cut = 0;  // Index into Profile::cut_reasons; 0 for a complete stack.
  ThreadState state = ThreadState::kRunning;
  bool is_spread = false;  // A sum of what happened at unknown times within its duration.

  [[nodiscard]] Nanos end() const { return time + duration; }
  [[nodiscard]] Nanos seen_at() const { return time + seen_after_us * kMicrosecond; }
};

// For Sample::seen_after_us, which reaches half an hour.
inline std::int32_t seen_after_us(std::int64_t microseconds) {
  return static_cast<std::int32_t>(std::clamp<std::int64_t>(microseconds, INT32_MIN, INT32_MAX));
}

// Folded input names no process, so its samples belong to one with no pid and no name.
inline bool is_placeholder(const Process& process) {
  return process.pid == Pid{0} && process.name.empty();
}

// The sum of some spans that were dropped to save memory.
struct UnlistedSpans {
  std::string kind;
  ProcessId process{};
  std::uint64_t count = 0;
  Nanos time = 0;
};

enum class Origin : std::uint8_t {
  kRecording,
  kWatchDirectory,  // Only a part is read, so a time from the start would say nothing.
  kFoldedStacks,    // They have no times, threads or machine.
};

// What the files of other profilers tell, where a recording tells it all. They may also have lost
// samples without saying so, and have no date, machine or cost.
struct Import {
  std::string format;  // "JFR", "pprof" or "perf script".
  bool has_times = false;
  bool has_pids = false;
  bool has_threads = false;
  bool has_cpus = false;
  bool has_states = false;
  bool marks_every_cut = false;  // Otherwise a stack that is not cut may still lack its root.
};

using ThreadKey = std::pair<ProcessId, Pid>;

// One or more recordings, in memory. Every id in it is in range, and every string is valid UTF-8.
struct Profile {
  Origin origin = Origin::kRecording;
  std::optional<Import> imported;    // If any input is another profiler's file.
  std::uint32_t format_version = 0;  // Of the first recording.
  RecordingInfo info;
  Nanos duration = 0;  // From the first recording's start to the last one's end. 0 if unknown.
  std::vector<TimeRange> recorded;  // Each input's part of that. Empty means all of it.
  Nanos run_length = 0;         // If not 0, a recording held all of a command that took this long.
  std::string watch_directory;  // As it was typed, if one was read.
  Nanos time_resolution = 0;    // If not 0, samples and readings are summed over times this long.
  std::vector<Event> events;
  std::vector<Process> processes;
  std::vector<Thread> threads;
  FrameTable frames;
  std::vector<StackNode> stacks{StackNode{}};
  std::vector<StackId> reshaped;  // By StackId: what a view shows in its place, if it changes any.
  std::vector<std::string> cut_reasons{""};
  std::vector<Labels> labels{Labels{}};
  std::vector<Waker> wakers{Waker{}};
  std::vector<Sample> samples;      // Roughly in time order.
  std::vector<Sample> whole_waits;  // What `samples` was, if a view has split its waits by waker.
  std::vector<Gauge> gauges;
  std::vector<Span> spans;
  std::vector<UnlistedSpans> unlisted_spans;
  Counts lost;
  Cost cost;
  std::vector<std::string> notes;     // What the recorder had to say about the whole machine.
  std::vector<std::string> warnings;  // What was wrong with the input, such as a cut file.

  [[nodiscard]] bool is_folded() const { return origin == Origin::kFoldedStacks; }
  // Whether a stack that is not cut is known to be complete.
  [[nodiscard]] bool knows_completeness() const {
    return !is_folded() && (!imported || imported->marks_every_cut);
  }
  [[nodiscard]] ProcessId process_of(const Sample& sample) const {
    return threads[raw(sample.thread)].process;
  }
  [[nodiscard]] const std::vector<Sample>& unsplit_samples() const {
    return whole_waits.empty() ? samples : whole_waits;
  }
  [[nodiscard]] std::span<const Waker> wakers_of(const Sample& sample) const {
    if (sample.wakers == WakersId{}) return {};
    const std::span rest = std::span{wakers}.subspan(raw(sample.wakers));
    return {rest.begin(), std::ranges::find(rest, true, &Waker::is_last) + 1};
  }
  // The same for all the names that a thread has had.
  [[nodiscard]] ThreadKey key_of(ThreadId id) const {
    return {threads[raw(id)].process, threads[raw(id)].tid};
  }
  [[nodiscard]] std::optional<EventId> event_of(Quantity quantity) const {
    const auto event = std::ranges::find(events, quantity, &Event::quantity);
    if (event == events.end()) return std::nullopt;
    return static_cast<EventId>(event - events.begin());
  }
  // Leaf first.
  [[nodiscard]] std::vector<FrameId> frames_of(StackId stack) const {
    std::vector<FrameId> found;
    for (; stack != kEmptyStack; stack = stacks[raw(stack)].parent) {
      found.push_back(stacks[raw(stack)].frame);
    }
    return found;
  }
};

}  // namespace jvmbpf
