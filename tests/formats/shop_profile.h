#pragma once

// A small profile with round figures, for the tests of the formats that other programs read.

#include <array>
#include <string>
#include <vector>

#include "tests/support/must.h"
#include "tests/support/temp_dir.h"
#include "userspace/views/format_table.h"

namespace jvmbpf::test {

struct HostileName {
  std::string_view given;
  std::string_view shown;
};

constexpr std::array<HostileName, 10> kHostileFrames{{
    {"</script><img src=x onerror=alert(1)>", "</script><img src=x onerror=alert(1)>"},
    {R"("double" 'single' \ &amp; ]]> <!--)", R"("double" 'single' \ &amp; ]]> <!--)"},
    {"\x1b[31mred\x1b]0;title\a", "_[31mred_]0;title_"},
    {"semi;colon", "semi;colon"},
    {"bad\xff utf8", "bad\xEF\xBF\xBD utf8"},
    {"订单.总计", "订单.总计"},
    {"two\nfn=lines", "two_fn=lines"},
    {"(1) bracket", "(1) bracket"},
    {"{} %s ${x}", "{} %s ${x}"},
    {"__proto__", "__proto__"},
}};

// Ten seconds, with 1,000 `cpu` samples of 10 ms:
//   0 to 3 s    worker-1     Thread.run, Cart.total:12 (C2), Item.price (inlined)
//   3 to 4 s    worker-1     Thread.run, Cart.total:14 (interpreted)
//   4 to 6.5 s  GC Thread#0  thread_native_entry, G1Task::work
//   6 to 8 s    worker-2     Thread.run, Tree.walk, Tree.visit, Tree.walk
//   8 to 9 s    memcached    main, read, tcp_recvmsg (kernel)
//   9 to 9.5 s  a hostile process: five cut stacks for each hostile name
// It also has 4 MiB of `alloc`, 10 ms of `lock`, 2 s of `wall`, two GC pauses and a gauge.
class ShopProfile {
 public:
  explicit ShopProfile(int price_samples = 300) {
    describe();
    using enum FrameKind;
    const Frame run{"java.lang.Thread.run", "", "Thread.java", "()V", 840, kInterpreted};
    const Frame total{"shop.Cart.total", "", "Cart.java", "(I[Ljava/lang/String;)J", 12, kC2};
    Frame slow_total = total;
    slow_total.kind = kInterpreted;
    slow_total.line = 14;
    const Frame price{"shop.Item.price", "", "Item.java", "()J", 7, kInlined};
    const Frame walk{"shop.Tree.walk", "", "Tree.java", "()V", 20, kC1};
    const Frame visit{"shop.Tree.visit", "", "Tree.java", "()V", 30, kC1};
    const auto in_jvm = [](std::string_view name) {
      return Frame{name, "/jdk/libjvm.so", "", "", 0, kJvm};
    };
    const auto label = [](std::string_view name) { return Frame{.name = name, .kind = kLabel}; };

    add(0, 0, 0, price_samples, {run, total, price});
    add(0, 0, 3000, 100, {run, slow_total});
    add(0, 2, 4000, 250, {in_jvm("thread_native_entry"), in_jvm("G1Task::work")});
    add(0, 1, 6000, 200, {run, walk, visit, walk});
    add(0, 3, 8000, 100,
        {{"main", "/usr/bin/memcached"},
         {"read", "/lib/libc.so.6"},
         {.name = "tcp_recvmsg", .kind = kKernel}});
    int start = 9000;
    for (const auto& [name, shown] : kHostileFrames) {
      add(0, 4, std::exchange(start, start + 50), 5, {{name, name, name, name}}, {.cut = 1});
    }
    add(1, 0, 1000, 8, {run, total, label("long[]")});
    add(2, 1, 7000, 2, {run, walk, label("shop.Tree")}, {.duration = 5 * kMillisecond});
    add(3, 1, 1000, 150, {run, walk},
        {.duration = 10 * kMillisecond, .state = ThreadState::kSleeping});
    add(3, 1, 2500, 50, {run, walk});
  }

  // One sample every 10 ms. `frames` run from the root.
  void add(std::uint16_t event, std::uint32_t thread, int start_ms, int count,
           const std::vector<Frame>& frames, Sample sample = {}) {
    for (const Frame& frame : frames) {
      profile.stacks.push_back({sample.stack, profile.frames.intern(frame)});
      sample.stack = static_cast<StackId>(profile.stacks.size() - 1);
    }
    sample.event = EventId{event};
    sample.thread = ThreadId{thread};
    sample.weight = profile.events[event].period;
    for (int i = 0; i < count; ++i) {
      sample.time = (start_ms + 10 * i + 5) * kMillisecond;
      profile.samples.push_back(sample);
    }
  }

  // Writes a report into this object's own folder, and gives its path.
  [[nodiscard]] std::string save(const std::string& name, const View& view = {}) const {
    const auto write = [&](Output& out) { return format_of_path(name)->write(profile, view, out); };
    return folder.write(name, must(write_to_string(write)));
  }

  Profile profile;
  TempDir folder;

 private:
  void describe() {
    const std::string hostile = "</script><b>\x1b[2J\"进程\"";
    profile.format_version = kFormatVersion;
    profile.info = {1'800'000'000 * kSecond,
                    "jvmbpf record -a",
                    "0.1.0",
                    "shop-7",
                    "6.1.0",
                    "x86_64",
                    "Test CPU",
                    "tsc",
                    4,
                    8ULL << 30};
    profile.duration = 10 * kSecond;
    using enum Timing;
    profile.events = {
        {"cpu", "ns", 10 * kMillisecond, Quantity::kCpuTime},
        {"alloc", "bytes", 512 << 10, Quantity::kAllocatedHeap, kInstant, LeafKind::kClass},
        {"lock", "ns", 5 * kMillisecond, Quantity::kLockWaitTime, kInterval, LeafKind::kClass},
        {"wall", "ns", 10 * kMillisecond, Quantity::kWallTime, kInterval}};
    const JvmInfo jvm{
        .version = "17.0.15", .vm_name = "OpenJDK", .mode = "auto", .flags = {"-Xmx2g", hostile}};
    profile.processes = {
        {.pid = Pid{100}, .name = "shop.Main", .container = "shop", .jvm = jvm},
        {.pid = Pid{200}, .name = "memcached", .container = "cache"},
        {.pid = Pid{300}, .name = hostile, .container = hostile, .notes = {hostile}}};
    profile.threads = {{ProcessId{0}, Pid{101}, "worker-1"},
                       {ProcessId{0}, Pid{102}, "worker-2"},
                       {ProcessId{0}, Pid{103}, "GC Thread#0"},
                       {ProcessId{1}, Pid{200}, "memcached"},
                       {ProcessId{2}, Pid{300}, hostile}};
    profile.cut_reasons.emplace_back("no unwind table");
    profile.lost = {{"ring full", 3}};
    profile.spans = {{"GC",
                      "Young pause",
                      ProcessId{0},
                      {},
                      4 * kSecond,
                      100 * kMillisecond,
                      {{"cause", hostile}}},
                     {"GC",
                      "Full pause",
                      ProcessId{0},
                      {},
                      5 * kSecond,
                      500 * kMillisecond,
                      {{"cause", "System.gc()"}}}};
    for (int i = 1; i <= 10; ++i)
      profile.gauges.push_back({kGaugeIdle, {}, i * kSecond, 3 * kSecond});
  }
};

}  // namespace jvmbpf::test
