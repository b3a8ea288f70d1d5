// The rules that go by a JVM's spans, gauges and settings, on each side of their thresholds.

#include "base/secrets.h"
#include "tests/findings/made_jvm.h"

namespace jvmbpf::test {
namespace {

using Timelines = MadeJvm;

TEST_F(Timelines, AHealthyJvmHasNoFinding) {
  pauses("G1 Young", "G1 Evacuation Pause", 20, 10);
  pauses("G1 Young", "G1 Humongous Allocation", 3, 5);
  pauses("G1 Young", "Metadata GC Threshold", 2, 20);
  pauses("G1 Full", "System.gc()", 1, 50);
  spans(kSpanVmStop, "ThreadDump", 10, 1);
  spans(kSpanCompilation, "shop.Cart.total", 6, 20);
  spans(kSpanCompilation, "java.lang.StringBuilder.append", 40, 1);
  gauge(kGaugeClassesLoaded, 2000);
  gauge(kGaugeThreadsStarted, 3);
  gauge("memory.code_cache", 60 * kMb);
  gauge("memory.metaspace", 200 * kMb);
  gauge("memory.cgroup_limit", 1400 * kMb);
  gauge(kGaugeIdle, 3 * kSecond, std::nullopt);
  made_.processes[0].jvm->flags = {"-Xmx1000m", "-XX:TieredStopAtLevel=1",
                                   "-XX:TieredStopAtLevel=4"};
  EXPECT_THAT(rules(), IsEmpty());
}

TEST_F(Timelines, EachCauseOfCollectionsFiresFromOnePercentOn) {
  for (const auto& [rule, cause] : Labels{{"system-gc", "System.gc()"},
                                          {"humongous", "G1 Humongous Allocation"},
                                          {"metaspace", "Metadata GC Threshold"},
                                          {"gc-locker", "GCLocker Initiated GC"}}) {
    made_.spans.resize(1);
    pauses("G1 Young", cause, 9, 10);
    EXPECT_THAT(rules(), IsEmpty());
    pauses("G1 Young", cause, 1, 20);
    ASSERT_THAT(rules(), ElementsAre(rule));
    EXPECT_EQ(first().cost, 110 * kMillisecond);
    EXPECT_EQ(view_of_first(), "--where 'pid=^1$' --from '0.100' --to '0.121'");
  }
}

TEST_F(Timelines, EachOperationFiresFromTwoPercentOn) {
  for (const auto& [rule, operation] : Labels{{"thread-dumps", "ThreadDump"},
                                              {"heap-dumps", "GC_HeapInspection"},
                                              {"biased-locking", "BulkRevokeBias"},
                                              {"redefinition", "RedefineClasses"},
                                              {"deoptimization", "Deoptimize"}}) {
    made_.spans.resize(1);
    spans(kSpanVmStop, operation, 19, 10);
    EXPECT_THAT(rules(), IsEmpty());
    spans(kSpanVmStop, operation, 2, 10);
    ASSERT_THAT(rules(), ElementsAre(rule));
    EXPECT_EQ(first().span_kind, kSpanVmStop);
  }
}

TEST_F(Timelines, SafepointsThatTheLogMissedCountToo) {
  spans(kSpanVmStop, "ThreadDump", 30, 1);
  spans(kSpanVmStop, "Cleanup", 10, 1);
  EXPECT_THAT(rules(), IsEmpty());
  gauge(kGaugeSafepoints, 44);
  gauge(kGaugeSafepointTime, 44 * kMillisecond);
  ASSERT_THAT(rules(), ElementsAre("thread-dumps"));
  EXPECT_THAT(first().evidence, HasSubstr("About 330 such safepoints took 330 ms"));
}

TEST_F(Timelines, TheCallerOfSystemGcIsFoundAmongTheWaits) {
  record_wall();
  wait("shop.Cache.trim;java.lang.System.gc;java.lang.Runtime.gc", 300);
  pauses("G1 Full", "System.gc()", 1, 300);
  EXPECT_THAT(rules(), ElementsAre("system-gc"));
  EXPECT_EQ(first().site, "shop.Cache.trim:12");
}

TEST_F(Timelines, AFullCollectionIsUsualOnlyForSomeCollectors) {
  pauses("Parallel Full", "Ergonomics", 1, 150);
  EXPECT_THAT(rules(), IsEmpty());
  pauses("Parallel Full", "Ergonomics", 3, 150);
  EXPECT_THAT(rules(), ElementsAre("full-gc", "pauses"));
  made_.spans.resize(1);
  pauses("G1 Full", "G1 Compaction Pause", 1, 150);
  EXPECT_THAT(rules(), ElementsAre("full-gc"));
}

TEST_F(Timelines, AFullCollectionWithNoCauseGoesByItsSafepoint) {
  pauses("G1 Full", "", 1, 150);
  EXPECT_THAT(rules(), IsEmpty());
  spans(kSpanVmStop, "G1CollectFull", 1, 151);
  EXPECT_THAT(rules(), ElementsAre("system-gc"));
  made_.spans.back().name = "G1CollectForAllocation";
  EXPECT_THAT(rules(), ElementsAre("full-gc"));
}

TEST_F(Timelines, WarmingUpIsMoreThanOneBusySecond) {
  gauge(kGaugeCompileTime, 20 * kMillisecond);
  made_.gauges[4].value = 70 * kMillisecond;
  EXPECT_THAT(rules(), IsEmpty());
  made_.gauges[4].value = 900 * kMillisecond;
  EXPECT_THAT(rules(), ElementsAre("warm-up"));
}

TEST_F(Timelines, AHeapIsFullIfAFullCollectionLeavesItSo) {
  pauses("G1 Young", "G1 Evacuation Pause", 1, 10, 950 * kMb);
  pauses("G1 Full", "G1 Compaction Pause", 1, 10, 840 * kMb);
  EXPECT_THAT(rules(), IsEmpty());
  made_.spans.back().details["heap_after"] = std::to_string(900 * kMb);
  ASSERT_THAT(rules(), ElementsAre("heap-full"));
  EXPECT_THAT(first().evidence, HasSubstr("left 900 MB of"));
}

TEST_F(Timelines, AHeapGrowsOnlyIfCollectingOldObjectsDoesNotHelp) {
  made_.duration = 100 * kSecond;
  pauses("G1 Young", "G1 Evacuation Pause", 40, 10);
  for (std::size_t i = 1; i <= 40; ++i)
    made_.spans[i].details["heap_after"] = std::to_string(i * 10 * kMb);
  EXPECT_THAT(rules(), IsEmpty());
  spans(kSpanGcPause, "G1 Remark", 4, 1);
  EXPECT_THAT(rules(), ElementsAre("heap-growth"));
  made_.spans[35].details["heap_after"] = std::to_string(50 * kMb);
  EXPECT_THAT(rules(), IsEmpty());
}

TEST_F(Timelines, AMetaspaceIsFullNearItsLimit) {
  set("MaxMetaspaceSize", 100 * kMb);
  gauge("memory.metaspace", 89 * kMb);
  EXPECT_THAT(rules(), IsEmpty());
  gauge("memory.metaspace", 91 * kMb);
  EXPECT_THAT(rules(), ElementsAre("metaspace-full"));
}

TEST_F(Timelines, ThreadsChurnUnlessTheyStay) {
  gauge(kGaugeThreadsStarted, 100);
  gauge("threads", 1020);
  run("shop.Mail.send;java.lang.Thread.start", 100);
  EXPECT_THAT(rules(), IsEmpty());
  made_.gauges.resize(10);
  gauge("threads", 30);
  ASSERT_THAT(rules(), ElementsAre("thread-churn"));
  EXPECT_EQ(first().site, "shop.Mail.send:12");
  run("shop.Mail.send;java.lang.Thread.start", 1000);
  EXPECT_THAT(rules(), ElementsAre("thread-churn"));
}

TEST_F(Timelines, ClassesChurnOrLeakButMayBeLoadedAtTheStart) {
  gauge(kGaugeClassesLoaded, 1000);
  EXPECT_THAT(rules(), IsEmpty());
  gauge(kGaugeClassesUnloaded, 900);
  EXPECT_THAT(rules(), ElementsAre("class-churn"));
  made_.duration = 600 * kSecond;
  made_.gauges.resize(10);
  EXPECT_THAT(rules(), IsEmpty());
  gauge(kGaugeClassesLoaded, 1000);
  EXPECT_THAT(rules(), ElementsAre("class-leak"));
}

TEST_F(Timelines, AStormIsOneMethodThatIsDeoptimisedAllTheTime) {
  for (int i = 0; i < 50; ++i) spans(kSpanDeoptimization, "shop.A.m" + std::to_string(i), 4, 0);
  EXPECT_THAT(rules(), IsEmpty());
  spans(kSpanDeoptimization, "shop.Cart.total", 50, 0, {{"reason", "unstable_if"}});
  ASSERT_THAT(rules(), ElementsAre("deoptimization"));
  EXPECT_EQ(first().title, "shop (1) deoptimises shop.Cart.total again and again");
  EXPECT_THAT(first().evidence, HasSubstr("unstable_if"));
}

TEST_F(Timelines, AFullCodeCacheComesBeforeWhatItCauses) {
  gauge("memory.code_cache", 98 * kMb);
  EXPECT_THAT(rules(), IsEmpty());
  run("shop.Cart.add", 2000, "main", FrameKind::kInterpreted);
  ASSERT_THAT(rules(), ElementsAre("code-cache", "interpreter"));
  EXPECT_EQ(first().site, "shop.Cart.add:12");
}

TEST_F(Timelines, AHeapMustFitItsContainer) {
  gauge("memory.cgroup_limit", 1024 * kMb);
  EXPECT_THAT(first().title, HasSubstr("too large for its container"));
  EXPECT_EQ(view_of_first(), "");
  gauge("memory.cgroup_limit", 4000 * kMb);
  EXPECT_THAT(rules(), IsEmpty());
  pauses("G1 Young", "G1 Evacuation Pause", 60, 10);
  EXPECT_THAT(rules(), ElementsAre("pauses", "container-heap"));
  made_.processes[0].jvm->flags = {"-Xmx1000m"};
  EXPECT_THAT(rules(), ElementsAre("pauses"));
}

TEST_F(Timelines, ACollectorMustFitItsCpus) {
  set(kDetailUsableCpus, 3);
  EXPECT_THAT(rules(), IsEmpty());
  set(kDetailUsableCpus, 2);
  EXPECT_THAT(rules(), ElementsAre("container-cpus"));
  made_.spans[0].name = "Serial";
  EXPECT_THAT(rules(), IsEmpty());
  pauses("Serial Young", "Allocation Failure", 60, 10);
  EXPECT_THAT(rules(), ElementsAre("pauses", "serial-gc"));
  made_.processes[0].jvm->flags = {"-XX:+UseSerialGC"};
  EXPECT_THAT(rules(), ElementsAre("pauses"));
}

TEST_F(Timelines, WideReferencesAreRightOnlyInALargeHeap) {
  made_.spans[0].details["UseCompressedOops"] = "false";
  set("MaxHeapSize", 32 * 1024 * kMb);
  EXPECT_THAT(rules(), ElementsAre("compressed-oops"));
  set("MaxHeapSize", 64 * 1024 * kMb);
  EXPECT_THAT(rules(), IsEmpty());
}

TEST_F(Timelines, EachRiskyFlagIsNamed) {
  for (const std::string flag : {"-Xcomp", "-XX:TieredStopAtLevel=1", "-XX:-UseTLAB", "-Xcheck:jni",
                                 "-Xverify:none", "-agentlib:jdwp=transport=dt_socket",
                                 "-Dcom.sun.management.jmxremote.authenticate=false"}) {
    made_.processes[0].jvm->flags = {"-Dcom.sun.management.jmxremote.port=9010",
                                     mask_secrets(flag)};
    EXPECT_EQ(first().title, "shop (1) runs with " + flag);
  }
  made_.processes[0].jvm->flags.emplace_back("-Dcom.sun.management.jmxremote.host=127.0.0.1");
  EXPECT_THAT(rules(), IsEmpty());
}

TEST_F(Timelines, AMachineIsBusyOrRobbed) {
  gauge(kGaugeIdle, 100 * kMillisecond, std::nullopt);
  gauge(kGaugeStolen, 300 * kMillisecond, std::nullopt);
  EXPECT_THAT(rules(), ElementsAre("busy-machine"));
  gauge(kGaugeIdle, 100 * kMillisecond, std::nullopt);
  gauge(kGaugeStolen, 200 * kMillisecond, std::nullopt);
  EXPECT_THAT(rules(), ElementsAre("stolen-cpu"));
}

}  // namespace
}  // namespace jvmbpf::test
