#pragma once

// A made-up server with round figures, whose own code lies under a deep framework.

#include <fmt/core.h>

#include <string>
#include <vector>

#include "userspace/profile/jvm_timeline.h"
#include "userspace/profile/memory_owners.h"
#include "userspace/profile/request_span.h"
#include "userspace/query/stack_adder.h"

namespace jvmbpf::test {

// 200 seconds. The threads exec-1 to exec-600 have 3 native frames, Thread.run and 60 valves.
//   0 to 100 s    all but exec-600 are idle
//   100 s         each runs for 10 ms in the last valve
//   110 to 114 s  exec-1, in GET /stock: Orders.get:11 waits for `holder`, which is in Stock.fill
//   125.25 s      the longest of three GC pauses
//   130 to 150 s  exec-600, in GET /orders: Orders.get:10, three frames of the JDK,
//                 Cart$Line.price:7, BigDecimal.multiply
//   150 to 160 s  exec-600, in another GET /orders: Orders.get:12
// So `cpu` has 40 s. The heap stays at 60 MB, and the stacks grow from 0 to 40 MB.
class ServerProfile {
 public:
  ServerProfile() {
    describe();
    StackId start = kEmptyStack;
    for (const char* name : {"clone3", "start_thread", "call_helper"})
      start = adder_.child(start, profile.frames.intern({.name = name}));
    start = java(start, "java.lang.Thread.run");
    StackId valve = start;
    for (int i = 1; i <= 60; ++i) valve = java(valve, fmt::format("org.apache.Valve{}.invoke", i));
    const auto get = [&](int line) {
      return java(valve, "shop.web.Orders.get", "Orders.java", line);
    };
    StackId price = get(10);
    for (const char* name : {"java.util.List.forEach", "java.util.Spliterator.forEachRemaining",
                             "java.util.Iterator.next"})
      price = java(price, name);
    price =
        java(java(price, "shop.Cart$Line.price", "Cart.java", 7), "java.math.BigDecimal.multiply");
    const StackId idle = java(start, "java.util.concurrent.ThreadPoolExecutor.getTask");

    for (std::uint32_t thread = 0; thread < kHolder; ++thread) {
      if (thread != kBusy) sleep({.stack = idle, .thread = ThreadId{thread}}, 0, 100);
      run({.stack = valve, .thread = ThreadId{thread}}, 100, 1);
    }
    profile.wakers.push_back({.time = {110 * kSecond, 114 * kSecond}, .thread = ThreadId{kHolder}});
    sleep({.stack = java(get(11), "java.util.concurrent.FutureTask.get"),
           .wakers = WakersId{1},
           .labels = kStock},
          110, 114);
    run({.stack = java(start, "shop.Stock.fill"), .thread = ThreadId{kHolder}}, 110, 400);
    run({.stack = price, .thread = ThreadId{kBusy}, .labels = kOrders}, 130, 2000);
    run({.stack = get(12), .thread = ThreadId{kBusy}, .labels = kOrders}, 150, 1000);
    serve({.labels = kStock}, 110, 114, "503");
    serve({.thread = ThreadId{kBusy}, .labels = kOrders}, 130, 150, "200");
    serve({.thread = ThreadId{kBusy}, .labels = kOrders}, 150, 160, "200");
  }

  Profile profile;

 private:
  static constexpr std::uint32_t kBusy = 599, kHolder = 600;
  static constexpr LabelsId kOrders{1}, kStock{2};
  static constexpr Nanos kPeriod = 10 * kMillisecond;

  void describe() {
    profile.format_version = kFormatVersion;
    profile.info = {.start_unix_time = 1'800'000'000 * kSecond, .host = "web-1", .cpus = 8};
    profile.duration = 200 * kSecond;
    profile.events = {{"cpu", "ns", kPeriod, Quantity::kCpuTime},
                      {"wall", "ns", kPeriod, Quantity::kWallTime, Timing::kInterval},
                      {"http", "ns", 0, Quantity::kRequestTime, Timing::kInterval}};
    profile.processes = {{.pid = Pid{100}, .name = "shop.Server", .jvm = JvmInfo{}}};
    for (std::uint32_t i = 1; i <= kHolder; ++i)
      profile.threads.push_back({ProcessId{}, Pid{1000 + i}, fmt::format("exec-{}", i)});
    profile.threads.push_back({ProcessId{}, Pid{2000}, "holder"});
    profile.labels = {{}, {{kLabelRequest, "GET /orders"}}, {{kLabelRequest, "GET /stock"}}};
    pause("G1 Young", "Allocation", 20 * kSecond, 10 * kMillisecond);
    pause("G1 Young", "Allocation", 40 * kSecond, 30 * kMillisecond);
    pause("G1 Full", "System.gc()", 125'250 * kMillisecond, 500 * kMillisecond);
    for (std::int64_t i = 0; i <= 200; i += 5) {
      const std::string prefix{owner::kGaugePrefix};
      profile.gauges.push_back({prefix + "java heap", ProcessId{}, i * kSecond, 60 << 20});
      profile.gauges.push_back({prefix + "thread stacks", ProcessId{}, i * kSecond, i / 5 << 20});
    }
  }

  void pause(const char* name, const char* cause, Nanos start, Nanos length) {
    profile.spans.push_back({kSpanGcPause, name, {}, {}, start, length, {{"cause", cause}}});
    profile.spans.push_back({kSpanVmStop, "G1Collect", {}, {}, start, length, {}});
  }

  StackId java(StackId caller, const std::string& name, std::string_view file = "", int line = 0) {
    return adder_.child(caller, profile.frames.intern({.name = name,
                                                       .file = file,
                                                       .line = static_cast<std::uint32_t>(line),
                                                       .kind = FrameKind::kC2}));
  }

  void run(Sample sample, int from, int ticks) {
    sample.weight = kPeriod;
    for (int i = 0; i < ticks; ++i) {
      sample.time = from * kSecond + i * kPeriod + kPeriod / 2;
      for (const EventId event : {EventId{0}, EventId{1}}) {
        sample.event = event;
        profile.samples.push_back(sample);
      }
    }
  }

  void add_interval(Sample sample, EventId event, int from, int to) {
    sample.event = event;
    sample.time = from * kSecond;
    sample.weight = sample.duration = (to - from) * kSecond;
    profile.samples.push_back(sample);
  }

  void sleep(Sample sample, int from, int to) {
    sample.state = ThreadState::kSleeping;
    add_interval(sample, EventId{1}, from, to);
  }

  void serve(const Sample& sample, int from, int to, std::string_view status) {
    add_interval(sample, EventId{2}, from, to);
    const TimeRange time{from * kSecond, to * kSecond};
    Span& span = profile.spans.emplace_back(
        request_span(profile.labels[raw(sample.labels)].at(kLabelRequest), time,
                     {.status = status, .served = time}));
    span.thread = sample.thread;
  }

  StackAdder adder_{profile};
};

}  // namespace jvmbpf::test
