#pragma once

// What a recording says, in the types that its writer and its reader share.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/types.h"

namespace jvmbpf {

// Of the recording file. It changes only when older readers would misread a file.
constexpr std::uint32_t kFormatVersion = 1;

// Each is dense, from 0, within one recording.
enum class EventId : std::uint16_t {};
enum class ProcessId : std::uint32_t {};
enum class ThreadId : std::uint32_t {};

using Counts = std::map<std::string, std::uint64_t>;  // By cause.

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

struct Event {
  std::string name;          // As `-e` spells it, without options.
  std::string unit;          // "ns", "bytes" or "count".
  std::uint64_t period = 0;  // The weight of one ordinary sample; 0 where weights vary.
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
};

struct Thread {
  ProcessId process{};
  Pid tid{};
  std::string name;
};

enum class ThreadState : std::uint8_t { kRunning, kRunnable, kSleeping, kDiskWait };

// A reading at one time, of the machine or of one process.
struct Gauge {
  std::string name;  // One of the kGauge names.
  std::optional<ProcessId> process;
  Nanos time = 0;
  std::int64_t value = 0;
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
};

// What the recorder itself used.
struct Cost {
  Nanos cpu_time = 0;
  std::uint64_t peak_rss_bytes = 0;
  std::uint64_t bpf_map_bytes = 0;
};

}  // namespace jvmbpf
