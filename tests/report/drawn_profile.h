#pragma once

// A profile whose samples are drawn at random from stacks of known rates.

#include <absl/strings/str_split.h>

#include <functional>
#include <random>

#include "userspace/profile/profile.h"

namespace jvmbpf::test {

class DrawnProfile {
 public:
  DrawnProfile(std::uint32_t seed, Nanos duration, int frequency) : random_(seed) {
    profile.format_version = kFormatVersion;
    profile.info.start_unix_time = 1'800'000'000 * kSecond;
    profile.duration = duration;
    profile.recorded = {{0, duration}};
    profile.events = {
        {"cpu", "ns", static_cast<std::uint64_t>(kSecond / frequency), Quantity::kCpuTime}};
    profile.processes = {{.pid = Pid{7}, .name = "shop.Main", .jvm = JvmInfo{}}};
    profile.threads = {{ProcessId{0}, Pid{8}, "worker"},
                       {ProcessId{0}, Pid{9}, "C2 CompilerThread0"},
                       {ProcessId{0}, Pid{10}, "GC Thread#0"}};
  }
  static constexpr ThreadId kCompiler{1}, kCollector{2};

  // `stack` is folded, and its names with a dot are Java's. `cores` is asked for each second.
  DrawnProfile& add(std::string_view stack, const std::function<double(int)>& cores,
                    ThreadId thread = {}, std::uint8_t flags = 0) {
    Sample sample{.weight = profile.events[0].period, .thread = thread};
    for (const std::string& name :
         std::vector<std::string>(absl::StrSplit(std::string{stack}, ';'))) {
      const auto kind = name.find('.') != std::string::npos ? java_kind : FrameKind::kNative;
      profile.stacks.push_back(
          {sample.stack, profile.frames.intern({.name = name, .kind = kind, .flags = flags})});
      sample.stack = static_cast<StackId>(profile.stacks.size() - 1);
    }
    for (int second = 0; second * kSecond < profile.duration; ++second) {
      const double mean = cores(second) * kSecond / static_cast<double>(sample.weight);
      for (int n = mean > 0 ? std::poisson_distribution{mean}(random_) : 0; n > 0; --n) {
        sample.time = second * kSecond + static_cast<Nanos>(random_() % kSecond);
        profile.samples.push_back(sample);
      }
    }
    return *this;
  }
  DrawnProfile& add(std::string_view stack, double cores, ThreadId thread = {},
                    std::uint8_t flags = 0) {
    return add(
        stack, [cores](int) { return cores; }, thread, flags);
  }

  DrawnProfile& add_requests(int count, const std::string& sees_only = "") {
    profile.events.push_back(
        {"http", "ns", 0, Quantity::kRequestTime, Timing::kInterval, LeafKind::kCode, sees_only});
    for (int i = 0; i < count; ++i) {
      profile.samples.push_back({.time = profile.duration / count * i,
                                 .duration = kMillisecond,
                                 .weight = kMillisecond,
                                 .event = EventId{1}});
    }
    return *this;
  }

  Profile profile;
  FrameKind java_kind = FrameKind::kC2;

 private:
  std::mt19937_64 random_;
};

}  // namespace jvmbpf::test
