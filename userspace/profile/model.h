#pragma once

// What a recording says, in the types that its writer and its reader share.

#include <charconv>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/types.h"

namespace jvmbpf {

// Of the recording file. It changes only when older readers would misread a file.
constexpr std::uint32_t kFormatVersion = 2;

// Each is dense, from 0, within one recording.
enum class EventId : std::uint16_t {};
enum class ProcessId : std::uint32_t {};
enum class ThreadId : std::uint32_t {};

using Counts = std::map<std::string, std::uint64_t>;  // By cause.
using Labels = std::map<std::string, std::string>;

struct RecordingInfo {
  Nanos start_unix_time = 0;  // Every other time in a recording counts from this one.
  std::string command_line;
  std::string jvmbpf_version;
  std::string host;
  std::string kernel;
  std::string architecture;
  std::string cpu_model;
  std::string clock_source;
  std::uint32_t cpus = 0;
  std::uint64_t memory_bytes = 0;
};

struct TimeRange {
  Nanos from = 0;
  Nanos to = 0;
};

// What an event's weights add up to. Recordings store the numbers of this and the next two: add at
// the end, and never reuse one. A reader takes a number that it doesn't know for 0.
enum class Quantity : std::uint8_t {
  kOther,
  kCpuTime,
  kWallTime,  // All of a thread's time, running or not.
  kOffCpuTime,
  kLockWaitTime,
  kIoTime,
  kCallTime,
  kAllocatedHeap,
  kLiveHeap,
  kExceptions,
  kRequestTime,
  kResidentMemory,
};

enum class Timing : std::uint8_t {
  kInstant,
  kInterval,  // Its samples have durations, but for ticks.
  kSnapshot,  // Each file lists all that is there at its end, rather than what happened in it.
};

// What the leaf of a stack names, if it is a FrameKind::kLabel.
enum class LeafKind : std::uint8_t { kCode, kClass, kPathOrPeer, kOwner };

// Says all that a reader needs to know, so that none has to go by the name.
struct Event {
  std::string name;          // As `-e` spells it, without options.
  std::string unit;          // "ns", "bytes" or "count".
  std::uint64_t period = 0;  // The weight of one ordinary sample; 0 where weights vary.
  Quantity quantity = Quantity::kOther;
  Timing timing = Timing::kInstant;
  LeafKind leaf = LeafKind::kCode;
  std::string sees_only{};  // If it misses some: "those with a new stack trace".

  bool operator==(const Event&) const = default;
};

struct JvmInfo {
  std::string version;
  std::string vm_name;
  std::string mode;  // "auto", "agct", "outside" or "off": what this JVM got in the end.
  bool agent = false;
  std::uint64_t audited = 0;
  std::uint64_t agreed = 0;
  std::vector<std::string> flags;
};

// One program image: an exec starts another Process with the same pid.
struct Process {
  Pid pid{};
  std::string name;  // The program's name, or a JVM's main class or jar.
  std::string cgroup;
  std::string container;
  std::string pod;
  std::string pod_namespace;
  std::optional<JvmInfo> jvm;
  std::vector<std::string> notes;  // What its stacks lack, and the step that would improve them.
  std::uint64_t key = 0;  // If not 0, the same in each file of a `watch` that has this process.
  std::string service{};  // As its environment names it, if that does.
  std::string container_id{};
  bool ended_earlier = false;  // Than this file of a `watch` began, which only mentions it.
};

struct Thread {
  ProcessId process{};
  Pid tid{};  // For a virtual thread, stand_in_tid().
  std::string name;
  std::uint64_t virtual_id = 0;  // Java's id, if it is a virtual thread.

  // "4711", or "#27" for a virtual thread.
  [[nodiscard]] std::string id_text() const {
    return virtual_id != 0 ? "#" + std::to_string(virtual_id) : std::to_string(raw(tid));
  }
};

// Above all of the kernel's, so that a process and a tid identify a thread of either kind.
constexpr Pid stand_in_tid(std::uint64_t virtual_id) {
  return Pid{static_cast<std::uint32_t>(virtual_id) | 1U << 31};
}
constexpr const char* kOwnWorkFrame = "[jvmbpf]";  // What the profiler made a process do.
constexpr const char* kUnnamedVirtualThread = "[virtual]";
constexpr std::string_view kLacksVirtualThreads =
    "the totals lack parked virtual threads";  // Starts a note.

// What ended a wait, or held it up for a part of its time. Recordings store the numbers.
enum class WakerKind : std::uint8_t {
  kThread,
  kLockHolder,  // It may have no thread.
  kTimer,
  kDisk,
  kPeer,          // That the process had connected to. Its address is the leaf of the stack.
  kClient,        // These two have a thread if the sender was recorded too.
  kOtherProcess,  // One that was not recorded.
  kFreeLock,      // It had been released, and the thread had yet to run and take it.
};

enum class ThreadState : std::uint8_t { kRunning, kRunnable, kSleeping, kDiskWait };

// A reading at one time, of the machine or of one process.
struct Gauge {
  std::string name;  // One of the kGauge names.
  std::optional<ProcessId> process;
  Nanos time = 0;
  std::int64_t value = 0;

  // Whether it gives what happened since the reading before, rather than a level.
  [[nodiscard]] bool adds_up() const {
    return name.starts_with("cpu.") || name.starts_with("jvm.") || name == "oom_kills";
  }
};

// CPU time in nanoseconds since the gauge's previous reading, so readings add up.
constexpr const char* kGaugeIdle = "cpu.idle";
constexpr const char* kGaugeStolen = "cpu.stolen";
constexpr const char* kGaugeOutside = "cpu.outside";  // Spent outside jvmbpf's PID namespace.
// Time for which a process's cgroup was held at its CPU limit. Given for one process per cgroup.
constexpr const char* kGaugeThrottled = "cpu.throttled";

// Something with a start and an end, such as a GC pause.
struct Span {
  std::string kind;
  std::string name;
  ProcessId process{};
  std::optional<ThreadId> thread;
  Nanos start = 0;
  Nanos duration = 0;
  std::map<std::string, std::string> details;
  Nanos cut_off = 0;     // How much more it lasted, outside the time range that was kept.
  Nanos cut_before = 0;  // The part of that which came before `start`.

  [[nodiscard]] Nanos whole_duration() const { return duration + cut_off; }
  // Empty if it has none.
  [[nodiscard]] std::string_view detail(const std::string& key) const {
    const auto found = details.find(key);
    return found == details.end() ? std::string_view{} : found->second;
  }
  // 0 if it has none.
  [[nodiscard]] std::uint64_t number(const std::string& key) const {
    const std::string_view text = detail(key);
    std::uint64_t value = 0;
    std::from_chars(text.data(), text.data() + text.size(), value);
    return value;
  }
};

// Kinds of Span: a call of a probed method, and one that the program named through the Java API,
// whose details are labels.
constexpr const char* kSpanCall = "call";
constexpr const char* kSpanApi = "api";

// What the recorder itself used.
struct Cost {
  Nanos cpu_time = 0;
  std::uint64_t peak_rss_bytes = 0;
  std::uint64_t bpf_map_bytes = 0;
};

}  // namespace jvmbpf
