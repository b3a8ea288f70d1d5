#pragma once

#include <absl/strings/str_split.h>
#include <gmock/gmock.h>

#include "tests/support/must.h"
#include "userspace/findings/findings.h"
#include "userspace/profile/jvm_timeline.h"

namespace jvmbpf::test {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

constexpr std::uint64_t kMb = 1 << 20;

// Ten seconds of a healthy JVM on four CPUs, to which a test adds trouble. Times are in
// milliseconds.
class MadeJvm : public ::testing::Test {
 protected:
  MadeJvm() {
    made_.duration = 10 * kSecond;
    made_.info.cpus = 4;
    made_.events = {{"cpu", "ns", 10 * kMillisecond, Quantity::kCpuTime}};
    made_.processes = {{.pid = Pid{1}, .name = "shop", .jvm = JvmInfo{}}};
    made_.spans = {{kSpanJvmSettings, "G1"}};
    set("MaxHeapSize", 1000 * kMb);
    set("ReservedCodeCacheSize", 100 * kMb);
    set("ParallelGCThreads", 4);
    set(kDetailUsableCpus, 4);
    run("shop.Cart.total", 4000);
  }

  void set(const std::string& name, std::uint64_t value) {
    made_.spans[0].details[name] = std::to_string(value);
  }

  ThreadId thread(const std::string& name) {
    const auto id = static_cast<std::uint32_t>(
        std::ranges::find(made_.threads, name, &Thread::name) - made_.threads.begin());
    if (id == made_.threads.size()) made_.threads.push_back({ProcessId{}, Pid{10 + id}, name});
    return ThreadId{id};
  }

  // From the root. A frame with a dot is Java's, and is at line 12.
  StackId stack(const std::string& frames, FrameKind java = FrameKind::kC2) {
    StackId id = kEmptyStack;
    for (const std::string& name : std::vector<std::string>{absl::StrSplit(frames, ';')}) {
      Frame frame{.name = name};
      if (name.starts_with('=')) {
        frame = {.name = frame.name.substr(1), .kind = FrameKind::kLabel};
      } else if (name.find('.') != std::string::npos) {
        frame = {.name = name, .line = 12, .kind = java};
      }
      made_.stacks.push_back({id, made_.frames.intern(frame)});
      id = static_cast<StackId>(made_.stacks.size() - 1);
    }
    return id;
  }

  void run(const std::string& frames, Nanos time, const std::string& name = "main",
           FrameKind java = FrameKind::kC2) {
    const StackId id = stack(frames, java);
    for (Nanos at = 0; at < time; at += 10) {
      made_.samples.push_back({.time = at * (made_.duration / time),
                               .weight = 10 * kMillisecond,
                               .stack = id,
                               .thread = thread(name)});
    }
  }

  EventId add_event(const Event& event) {
    made_.events.push_back(event);
    return static_cast<EventId>(made_.events.size() - 1);
  }
  void record_wall() {
    made_.events[0] = {"wall", "ns", 0, Quantity::kWallTime, Timing::kInterval};
  }

  Sample& wait(const std::string& frames, Nanos time, ThreadState state = ThreadState::kSleeping,
               const std::string& name = "waiter") {
    return made_.samples.emplace_back(
        Sample{.duration = std::min(time * kMillisecond, made_.duration),
               .weight = static_cast<std::uint64_t>(time * kMillisecond),
               .stack = stack(frames),
               .thread = thread(name),
               .state = state});
  }

  // Spread evenly over the time.
  void spans(const char* kind, const std::string& name, int count, Nanos each,
             const Labels& details = {}) {
    for (int i = 0; i < count; ++i) {
      made_.spans.push_back({kind,
                             name,
                             {},
                             {},
                             made_.duration / count * i + 100 * kMillisecond,
                             each * kMillisecond,
                             details});
    }
  }
  void pauses(const std::string& name, const std::string& cause, int count, Nanos each,
              std::uint64_t left = 100 * kMb) {
    spans(kSpanGcPause, name, count, each,
          {{"cause", cause}, {"heap_after", std::to_string(left)}});
  }
  // Ten readings of that value.
  void gauge(const char* name, std::uint64_t value, std::optional<ProcessId> of = ProcessId{}) {
    for (int i = 1; i <= 10; ++i)
      made_.gauges.push_back({name, of, made_.duration / 10 * i, static_cast<std::int64_t>(value)});
  }

  [[nodiscard]] std::vector<Finding> findings() const {
    return find_findings(must(select_samples(made_, {})));
  }
  [[nodiscard]] std::vector<std::string> rules() const {
    std::vector<std::string> names;
    for (const Finding& each : findings()) names.push_back(each.rule);
    return names;
  }
  [[nodiscard]] Finding first() const { return findings().at(0); }
  [[nodiscard]] std::string view_of_first() const {
    return view_options_of(first(), must(select_samples(made_, {})));
  }

  Profile made_;
};

}  // namespace jvmbpf::test
