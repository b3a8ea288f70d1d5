#include <gmock/gmock.h>

#include "tests/formats/shop_profile.h"
#include "tests/support/jdk.h"
#include "tests/support/paths.h"
#include "tests/support/recorder.h"
#include "tests/support/skip.h"

namespace jvmbpf::test {
namespace {

TEST(JfrSpans, WaitsExceptionsAndCallsGetTheJdksOwnTypes) {
  ShopProfile shop;
  Profile& profile = shop.profile;
  profile.events = {
      {"lock", "ns", 0, Quantity::kLockWaitTime, Timing::kInterval, LeafKind::kClass},
      {"exceptions", "count", 0, Quantity::kExceptions, Timing::kInstant, LeafKind::kClass},
      {"io", "ns", 0, Quantity::kIoTime, Timing::kInterval, LeafKind::kPathOrPeer}};
  profile.samples.clear();
  Nanos time = 0;
  const auto add = [&](std::uint16_t event, const char* kind, const char* name,
                       std::map<std::string, std::string> details) {
    profile.stacks.push_back(
        {kEmptyStack, profile.frames.intern({.name = name, .kind = FrameKind::kLabel})});
    profile.spans.push_back(
        {kind, name, ProcessId{0}, ThreadId{0}, time += kSecond, kMillisecond, std::move(details)});
    profile.samples.push_back({.time = time,
                               .weight = event == 1 ? 7U : 1'000'000U,
                               .stack = static_cast<StackId>(profile.stacks.size() - 1),
                               .event = EventId{event}});
  };
  add(0, "lock", "shop.Cart", {{"type", "monitor"}, {"holder", "worker-2"}, {"holder_tid", "102"}});
  add(0, "lock", "shop.Sync", {{"type", "park"}});
  add(1, "exception", "shop.Oops", {});
  add(2, "io", "127.0.0.1:5432", {{"call", "recv"}, {"bytes", "12"}});
  add(2, "io", "/data/log", {{"call", "pwrite"}, {"bytes", "34"}});
  add(2, "io", "/data/log", {{"call", "fsync"}});

  const std::string events = output_of({default_jdk().tool("jfr"), "-J-XX:TieredStopAtLevel=1",
                                        "-J-Duser.timezone=UTC", "print", shop.save("spans.jfr")});
  for (const char* expected :
       {"JavaMonitorEnter .\n  startTime = 08:00:01.000[^}]*previousOwner = \"worker-2\"",
        "ThreadPark [^}]*parkedClass = shop.Sync[^}]*timeout = N/A[^}]*until = N/A",
        "ExceptionThrow [^}]*shop.Oops[^}]*count = 7",
        "SocketRead [^}]*host = \"127.0.0.1\"[^}]*port = 5432[^}]*bytesRead = 12 bytes",
        "FileWrite [^}]*/data/log[^}]*bytesWritten = 34 bytes", "FileForce [^}]*/data/log"}) {
    EXPECT_THAT(events, testing::ContainsRegex(expected));
  }
}

TEST(JfrSpans, TheJdksViewsShowARealRecording) {
  SKIP_UNLESS(find_jdk(25) != nullptr, "needs JDK 25");
  const TempDir folder;
  output_of({jvmbpf_program(), "report", source_path("tests/report/released/java.recording"), "-o",
             folder / "java.jfr"});
  for (const auto& [view, row] : {std::pair{"gc", "Old Garbage Collection .* 16.6 ms"},
                                  {"exception-by-type", "java.lang.ClassNotFoundException +66"},
                                  {"latencies-by-type", "Java Thread Park +66 "},
                                  {"gc-pause-phases", "GC Phase Pause +\\w+ Full"},
                                  {"deoptimizations-by-site", "java\\..* N/A +[0-9]+ +1"},
                                  {"jvm-information", "Name: OpenJDK 64-Bit Server VM"},
                                  {"heap-configuration", "maxSize: 64.0 MB"},
                                  {"hot-methods", "workloads.Waiting.compute.long. +57 "}}) {
    EXPECT_THAT(output_of({find_jdk(25)->tool("jfr"), "-J-XX:TieredStopAtLevel=1", "view",
                           "--width", "150", view, folder / "java.jfr"}),
                testing::ContainsRegex(row));
  }
}

}  // namespace
}  // namespace jvmbpf::test
