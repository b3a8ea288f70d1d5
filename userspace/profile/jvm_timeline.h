#pragma once

// The spans and gauges of a JVM's own timeline. docs/jvm-timeline.md lists the spans' details.

namespace jvmbpf {

constexpr const char* kSpanGcPause = "gc";
constexpr const char* kSpanVmStop = "safepoint";  // A GC pause lies within one.
constexpr const char* kSpanCompilation = "compile";
constexpr const char* kSpanDeoptimization = "deopt";
constexpr const char* kSpanJvmSettings = "settings";  // Has no length, and comes once.
// Of a safepoint, where the JVM's counter tells it: the microseconds until all threads had stopped.
constexpr const char* kDetailStopping = "stopping_us";
// Of the settings: what its affinity and its cgroup allow, whatever the JVM believes.
constexpr const char* kDetailUsableCpus = "UsableCpus";

// What happened in about the second before the reading, in a count or nanoseconds. Zeros are left
// out. These miss nothing, also where spans do.
constexpr const char* kGaugeGcPauses = "jvm.gc_pauses";
constexpr const char* kGaugeGcTime = "jvm.gc_time";
constexpr const char* kGaugeSafepoints = "jvm.safepoints";
constexpr const char* kGaugeSafepointTime = "jvm.safepoint_time";
constexpr const char* kGaugeCompilations = "jvm.compilations";
constexpr const char* kGaugeCompileTime = "jvm.compile_time";
constexpr const char* kGaugeClassesLoaded = "jvm.classes_loaded";
constexpr const char* kGaugeClassesUnloaded = "jvm.classes_unloaded";
constexpr const char* kGaugeThreadsStarted = "jvm.threads_started";

// Spans of which the JVM also keeps counters.
struct CountedSpans {
  const char* kind;
  const char* count;
  const char* time;
};
constexpr CountedSpans kCountedSpans[] = {
    {kSpanGcPause, kGaugeGcPauses, kGaugeGcTime},
    {kSpanVmStop, kGaugeSafepoints, kGaugeSafepointTime},
    {kSpanCompilation, kGaugeCompilations, kGaugeCompileTime}};

}  // namespace jvmbpf
