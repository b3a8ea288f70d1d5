#pragma once

#include <cstdint>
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

struct Sample {
  Nanos time = 0;
  std::uint64_t weight = 0;  // In the event's unit.
  std::uint32_t count = 1;   // How many samples this stands for: more only in folded input.
  StackId stack{};
  ThreadId thread{};
  EventId event{};
  std::uint16_t cpu = 0;
  std::uint16_t cut = 0;  // Index into Profile::cut_reasons; 0 for a complete stack.
  ThreadState state = ThreadState::kRunning;
};

// Folded input names no process, so its samples belong to one with no pid and no name.
inline bool is_placeholder(const Process& process) {
  return process.pid == Pid{0} && process.name.empty();
}

// One or more recordings, in memory. Every id in it is in range, and every string is valid UTF-8.
struct Profile {
  std::uint32_t format_version = 0;  // 0 for input that is not a recording.
  RecordingInfo info;
  Nanos duration = 0;  // From the first recording's start to the last one's end. 0 if unknown.
  std::vector<TimeRange> recorded;  // Each input's part of that. Empty means all of it.
  std::vector<Event> events;
  std::vector<Process> processes;
  std::vector<Thread> threads;
  FrameTable frames;
  std::vector<StackNode> stacks{StackNode{}};
  std::vector<std::string> cut_reasons{""};
  std::vector<Sample> samples;  // Roughly in time order.
  std::vector<Gauge> gauges;
  std::vector<Span> spans;
  Counts lost;
  Cost cost;
  std::vector<std::string> notes;     // What the recorder had to say about the whole machine.
  std::vector<std::string> warnings;  // What was wrong with the input, such as a cut file.
};

}  // namespace jvmbpf
