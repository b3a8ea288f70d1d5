#include "userspace/formats/import/jfr_sample_reader.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "base/units.h"

namespace jvmbpf {
namespace {

constexpr const char* kJfrCpuTime = "cpu-time";
constexpr const char* kJfrSampledAlloc = "alloc-sampled";
constexpr const char* kAboveThreshold =
    "those that ended, and lasted past the recording's threshold";
constexpr std::uint64_t kAsyncCpuInterval = 10 * kMillisecond,
                        kAsyncWallInterval = 50 * kMillisecond;

// The first is shown by default.
int rank_of_jfr_event(std::string_view name) {
  constexpr std::array<std::string_view, 11> kOrder{kJfrCpuTime, "cpu",   "samples",        "wall",
                                                    "",          "alloc", kJfrSampledAlloc, "lock",
                                                    "io",        "wait",  "native"};
  const auto* found = std::ranges::find(kOrder, name);
  if (found == kOrder.end()) found = std::ranges::find(kOrder, "");
  return static_cast<int>(found - kOrder.begin());
}

std::uint64_t jfr_amount(const JfrValue& value) {
  return std::max<std::int64_t>(value.number(), 0);
}

Event jfr_cpu_event(const char* name, std::uint64_t period) {
  return {name, "ns", period, Quantity::kCpuTime};
}

// Most parks are of threads that wait for work, on a condition or a queue.
bool is_lock_class(std::string_view name) {
  return name.starts_with("java.util.concurrent.locks.") && !name.ends_with("$ConditionObject");
}

}  // namespace

void JfrSettings::take(const JfrValue& setting, const JfrChunkReader& chunk) {
  const JfrClass* type = chunk.type(static_cast<std::uint64_t>(setting["id"].number()));
  if (type == nullptr ||
      (type->name != "jdk.ExecutionSample" && type->name != "jdk.ActiveRecording"))
    return;
  const std::string name = setting["name"].text(), value = setting["value"].text();
  constexpr std::size_t kLongestEvent = 200;
  if (name == "event") event = to_valid_utf8(truncate_utf8(value, kLongestEvent));
  if (name == "period" && type->name == "jdk.ExecutionSample") {
    const auto period = parse_time(absl::StrReplaceAll(value, {{" ", ""}}));
    if (period && *period > 0 && *period < kLongestImportTime)
      periods[chunk.header.time_of(setting["startTime"].number())] = *period;
  }
  std::uint32_t number = 0;
  if (name == "jstackdepth" && absl::SimpleAtoi(value, &number) && number > 0) depth = number;
  std::uint64_t length = 0;
  if (!absl::SimpleAtoi(value, &length) || length > kLongestImportTime) return;
  if (name == "interval") interval = length;
  if (name == "wall") wall_interval = length;
}

std::uint64_t JfrSettings::period_at(Nanos time) const {
  if (periods.empty()) return 0;
  const auto later = periods.upper_bound(time);
  return (later == periods.begin() ? later : std::prev(later))->second;
}

void JfrSampleReader::add(const JfrValue& event, const Event& kind, Sample sample,
                          std::optional<FrameId> leaf) {
  const auto stack = constants_.stack(event["stackTrace"]);
  JfrValue thread = event["sampledThread"];
  if (!thread && !thread.is_missing()) thread = event["eventThread"];
  // Constants follow the events that use them.
  if (!chunk_.is_whole() && (stack.lacks_constants || thread.is_missing()))
    return builder_.lose("stack not in the file", sample.count);
  sample.time = chunk_.header.time_of(event["startTime"].number());
  sample.stack = leaf ? builder_.child(stack.id, *leaf) : stack.id;
  sample.cut = stack.cut;
  sample.thread = constants_.thread(thread);
  sample.event = builder_.event(kind, rank_of_jfr_event(kind.name));
  builder_.add(sample);
  last_time_ = std::max(last_time_, sample.end());
}

void JfrSampleReader::take_wall(const JfrValue& event, std::uint32_t count) {
  std::uint64_t interval = settings_.wall_interval.value_or(settings_.interval.value_or(0));
  if (interval == 0) interval = kAsyncWallInterval;
  if (count > kLongestImportTime / interval) throw JfrMalformed{};
  Sample sample{.weight = interval * count, .count = count};
  if (event["state"].text() == "STATE_SLEEPING") {
    sample.state = ThreadState::kSleeping;
    sample.duration = static_cast<Nanos>(sample.weight);
  }
  add(event, event_like_ours("wall", "ns"), sample);
}

void JfrSampleReader::take_execution(const JfrValue& event) {
  const Event uncalibrated{"samples", "count", 1};
  if (writer_ != JfrWriter::kAsyncProfiler) {
    const std::uint64_t period =
        settings_.period_at(chunk_.header.time_of(event["startTime"].number()));
    if (period == 0) return add(event, uncalibrated, {.weight = 1});
    return add(event, jfr_cpu_event("cpu", period), {.weight = period});
  }
  // It writes its one main event as this type, and older releases the wall clock's samples too.
  const std::string& name = settings_.event;
  if (name == "wall" || (settings_.wall_interval && event["state"].text() != "STATE_DEFAULT"))
    return take_wall(event, 1);
  std::uint64_t interval = settings_.interval.value_or(0);
  if (name == "cpu" || name == "itimer" || name == "ctimer" || name == "cpu-clock") {
    if (interval == 0) interval = kAsyncCpuInterval;
    return add(event, jfr_cpu_event("cpu", interval), {.weight = interval});
  }
  if (name.empty() || interval == 0) return add(event, uncalibrated, {.weight = 1});
  add(event, {name, "count", interval}, {.weight = interval});
}

void JfrSampleReader::take_wait(const JfrValue& event, const std::string& name,
                                std::optional<FrameId> leaf) {
  Event kind = event_like_ours(name, "ns");
  kind.timing = Timing::kInterval;
  if (writer_ == JfrWriter::kJdk) kind.sees_only = kAboveThreshold;
  const Nanos length = chunk_.header.duration_of(event);
  add(event, kind,
      {.duration = length,
       .weight = static_cast<std::uint64_t>(length),
       .state = ThreadState::kSleeping},
      leaf);
}

void JfrSampleReader::take_own(const JfrValue& event) {
  const std::string unit = event["unit"].text();
  const Event kind = event_like_ours(to_valid_utf8(event["event"].text()),
                                     unit == "ns" || unit == "bytes" ? unit : "count");
  Sample sample{.weight = jfr_amount(event["value"])};
  if (event["state"].text() == "STATE_SLEEPING") sample.state = ThreadState::kSleeping;
  if (kind.timing == Timing::kInterval) sample.duration = chunk_.header.duration_of(event);
  add(event, kind, sample);
}

void JfrSampleReader::take(std::string_view type, const JfrValue& event) {
  const auto class_of = [&](std::string_view field) {
    return constants_.class_label(event[field]);
  };
  const auto take_bytes = [&](const char* name, std::string_view field) {
    Event kind =
        event_like_ours(std::string_view{name} == kJfrSampledAlloc ? "alloc" : name, "bytes");
    kind.name = name;
    add(event, kind, {.weight = jfr_amount(event[field])},
        kind.leaf == LeafKind::kClass ? std::optional{class_of("objectClass")} : std::nullopt);
  };
  // Ours has each call twice, and all of them as its own type.
  const bool takes_io = writer_ != JfrWriter::kJvmbpf;

  if (type == "jdk.ExecutionSample") return take_execution(event);
  if (type == "jdk.NativeMethodSample") return add(event, {"native", "count", 1}, {.weight = 1});
  if (type == "jdk.CPUTimeSample") {
    const std::uint64_t period = chunk_.header.length_of(event["samplingPeriod"].number());
    return add(event, jfr_cpu_event(kJfrCpuTime, period), {.weight = period});
  }
  if (type == "jdk.CPUTimeSamplesLost")
    return builder_.lose("dropped by Flight Recorder", jfr_amount(event["lostSamples"]));
  if (type == "profiler.WallClockSample")
    return take_wall(event, std::max<std::uint32_t>(event["samples"].number(), 1));
  if (type == "jdk.ObjectAllocationSample") return take_bytes(kJfrSampledAlloc, "weight");
  if (type == "jdk.ObjectAllocationInNewTLAB") return take_bytes("alloc", "tlabSize");
  if (type == "jdk.ObjectAllocationOutsideTLAB") return take_bytes("alloc", "allocationSize");
  if (type == "profiler.LiveObject") return take_bytes("live", "allocationSize");
  if (type == "profiler.Malloc") return take_bytes("malloc", "size");
  if (type == "jdk.JavaMonitorEnter") return take_wait(event, "lock", class_of("monitorClass"));
  if (type == "jdk.ThreadPark") {
    const FrameId blocker = class_of("parkedClass");
    // The other writers record only those on locks.
    if (writer_ != JfrWriter::kJdk || is_lock_class(builder_.profile().frames[blocker].name))
      return take_wait(event, "lock", blocker);
    return take_wait(event, "wait", {});
  }
  if (type == "jdk.JavaMonitorWait" || type == "jdk.ThreadSleep")
    return take_wait(event, "wait", {});
  if (type == "profiler.NativeLock") return take_wait(event, "native-lock", {});
  if (takes_io && (type == "jdk.FileRead" || type == "jdk.FileWrite" || type == "jdk.FileForce")) {
    const std::string path = event["path"].text();
    return take_wait(event, "io", builder_.label(path.empty() ? "[unknown]" : path));
  }
  if (takes_io && (type == "jdk.SocketRead" || type == "jdk.SocketWrite")) {
    const std::string peer = fmt::format("{}:{}", event["address"].text(), event["port"].number());
    return take_wait(event, "io", builder_.label(peer));
  }
  if (type == "jdk.JavaExceptionThrow") {
    Event kind = event_like_ours("exceptions", "count");
    if (writer_ == JfrWriter::kJdk) kind.sees_only = "those that the recording did not throttle";
    return add(event, kind, {.weight = event["count"] ? jfr_amount(event["count"]) : 1},
               class_of("thrownClass"));
  }
  if (type == "jvmbpf.Sample") take_own(event);
}

// The lesser has no quantity, so that no finding comes twice.
void name_jfr_events(ImportBuilder& builder) {
  if (Event* better = builder.find_event(kJfrCpuTime)) {
    if (Event* lesser = builder.find_event("cpu")) *lesser = {"execution", "ns", lesser->period};
    better->name = "cpu";
  }
  if (Event* sampled = builder.find_event(kJfrSampledAlloc)) {
    if (builder.find_event("alloc") == nullptr) {
      sampled->name = "alloc";
    } else {
      sampled->quantity = Quantity::kOther;
    }
  }
}

}  // namespace jvmbpf
