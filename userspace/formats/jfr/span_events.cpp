#include "userspace/formats/jfr/span_events.h"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <cstdlib>

#include "userspace/profile/jvm_timeline.h"
#include "userspace/query/jvm_activity.h"

namespace jvmbpf {
namespace {

// Its readers show these as "N/A".
constexpr std::uint64_t kNoJfrLong = std::uint64_t{1} << 63, kNoJfrInt = 1U << 31;

// As Flight Recorder names them.
std::string jfr_collector_name(const Span& pause) {
  constexpr std::pair<std::string_view, const char*> kNames[] = {
      {"G1 Young", "G1New"},
      {"G1 Full", "G1Full"},
      {"G1", "G1Old"},
      {"Parallel Young", "ParallelScavenge"},
      {"Parallel", "ParallelOld"},
      {"Serial Young", "DefNew"},
      {"Serial", "SerialOld"},
      {"CMS Young", "ParNew"},
      {"CMS Full", "SerialOld"},
      {"CMS", "ConcurrentMarkSweep"}};
  for (const auto& [ours, theirs] : kNames) {
    if (pause.name.starts_with(ours)) return theirs;
  }
  return pause.name.substr(0, pause.name.find(' '));
}

JfrValues timed_values(const Span& span, std::uint64_t thread) {
  return JfrValues{}.number(span.start).number(span.duration).number(thread);
}

void add_jfr_pause(const Span& pause, std::uint64_t id, std::uint64_t thread, JfrChunk& chunk) {
  JfrValues values = timed_values(pause, thread);
  values.number(id).text(jfr_collector_name(pause)).text(pause.detail("cause"));
  chunk.add_event("jdk.GarbageCollection", values.number(pause.duration).number(pause.duration));
  const bool is_young = pause.name.find("Young") != std::string::npos;
  if (is_young || pause.name.find("Full") != std::string::npos) {
    chunk.add_event(is_young ? "jdk.YoungGarbageCollection" : "jdk.OldGarbageCollection",
                    timed_values(pause, thread).number(id));
  }
  chunk.add_event("jdk.GCPhasePause", timed_values(pause, thread).number(id).text(pause.name));
  const auto add_heap = [&](Nanos time, const char* when, const std::string& key) {
    if (!pause.details.contains(key)) return;
    chunk.add_event("jdk.GCHeapSummary",
                    JfrValues{}.number(time).number(id).text(when).number(pause.number(key)));
  };
  add_heap(pause.start, "Before GC", "heap_before");
  add_heap(pause.start + pause.duration, "After GC", "heap_after");
}

void add_jfr_settings(const Process& process, const Span& settings, Nanos time, JfrChunk& chunk) {
  const JvmInfo jvm = process.jvm.value_or(JvmInfo{});
  JfrValues about;
  about.number(time).text(jvm.vm_name).text(jvm.version).text(absl::StrJoin(jvm.flags, " "));
  chunk.add_event("jdk.JVMInformation",
                  about.text(process.name).number(kNoJfrLong).number(raw(process.pid)));
  JfrValues heap;
  heap.number(time).number(settings.number("InitialHeapSize"));
  heap.number(settings.details.contains("MinHeapSize") ? settings.number("MinHeapSize")
                                                       : kNoJfrLong);
  heap.number(settings.number("MaxHeapSize"));
  chunk.add_event("jdk.GCHeapConfiguration",
                  heap.number(settings.detail("UseCompressedOops") == "true" ? 1 : 0).text(""));
}

void add_jfr_class_counts(const JvmActivity& jvm, JfrChunk& chunk) {
  std::uint64_t loaded = 0, unloaded = 0;
  for (const Gauge* reading : jvm.readings) {
    if (reading->name != kGaugeClassesLoaded && reading->name != kGaugeClassesUnloaded) continue;
    (reading->name == kGaugeClassesLoaded ? loaded : unloaded) += reading->value;
    chunk.add_event("jdk.ClassLoadingStatistics",
                    JfrValues{}.number(reading->time).number(loaded).number(unloaded));
  }
}

// Null for a call that is neither a read nor a write.
const char* jfr_io_type(const Span& span, bool is_file) {
  const std::string_view call = span.detail("call");
  const auto has = [&](std::string_view part) { return call.find(part) != std::string_view::npos; };
  if (has("sync")) return "jdk.FileForce";
  if (has("read") || has("recv") || has("poll")) return is_file ? "jdk.FileRead" : "jdk.SocketRead";
  if (has("write") || has("send")) return is_file ? "jdk.FileWrite" : "jdk.SocketWrite";
  return nullptr;
}

}  // namespace

std::vector<JfrType> jfr_span_types() {
  using enum JfrField::Storage;
  constexpr auto kEvent = JfrType::Role::kEvent;
  const auto text = [](std::string_view name) { return JfrField{name, kJfrString}; };
  const auto length = [](std::string_view name) {
    return JfrField{name, "long", kInline, "jdk.jfr.Timespan", "TICKS"};
  };
  const auto bytes = [](std::string_view name) {
    return JfrField{name, "long", kInline, "jdk.jfr.DataAmount", "BYTES"};
  };
  const JfrField start{"startTime", "long", kInline, "jdk.jfr.Timestamp", "TICKS"};
  const auto timed = [&](std::vector<JfrField> fields) {
    fields.insert(fields.begin(),
                  {start, length("duration"), {"eventThread", kJfrThread, kPooled}});
    return fields;
  };
  const JfrField gc{"gcId", "int"}, method{"method", kJfrMethod, kPooled}, port{"port", "int"};
  const JfrField stack{"stackTrace", kJfrStackTrace, kPooled};
  return {
      {"jdk.GarbageCollection", kEvent,
       timed({gc, text("name"), text("cause"), length("sumOfPauses"), length("longestPause")}),
       "Garbage Collection"},
      {"jdk.YoungGarbageCollection", kEvent, timed({gc}), "Young Garbage Collection"},
      {"jdk.OldGarbageCollection", kEvent, timed({gc}), "Old Garbage Collection"},
      {"jdk.GCPhasePause", kEvent, timed({gc, text("name")}), "GC Phase Pause"},
      {"jdk.GCHeapSummary", kEvent, {start, gc, text("when"), bytes("heapUsed")}, "Heap Summary"},
      {"jdk.ExecuteVMOperation", kEvent, timed({text("operation"), {"safepoint", "boolean"}}),
       "VM Operation"},
      {"jdk.Compilation", kEvent,
       timed({{"compileId", "int"},
              method,
              {"compileLevel", "int"},
              {"isOsr", "boolean"},
              {"succeded", "boolean"}}),  // The JDK's own spelling.
       "Compilation"},
      {"jdk.Deoptimization", kEvent,
       timed({method, {"lineNumber", "int"}, {"bci", "int"}, text("reason"), text("action")}),
       "Deoptimization"},
      {"jdk.ClassLoadingStatistics",
       kEvent,
       {start, {"loadedClassCount", "long"}, {"unloadedClassCount", "long"}},
       "Class Loading Statistics"},
      {"jdk.JVMInformation",
       kEvent,
       {start,
        text("jvmName"),
        text("jvmVersion"),
        text("jvmArguments"),
        text("javaArguments"),
        {"jvmStartTime", "long", kInline, "jdk.jfr.Timestamp", "MILLISECONDS_SINCE_EPOCH"},
        {"pid", "long"}},
       "JVM Information"},
      {"jdk.GCHeapConfiguration",
       kEvent,
       {start,
        bytes("initialSize"),
        bytes("minSize"),
        bytes("maxSize"),
        {"usesCompressedOops", "boolean"},
        text("compressedOopsMode")},
       "GC Heap Configuration"},
      {"jdk.FileRead", kEvent, timed({stack, text("path"), bytes("bytesRead")}), "File Read"},
      {"jdk.FileWrite", kEvent, timed({stack, text("path"), bytes("bytesWritten")}), "File Write"},
      {"jdk.FileForce", kEvent, timed({stack, text("path")}), "File Force"},
      {"jdk.SocketRead", kEvent,
       timed({stack, text("host"), text("address"), port, bytes("bytesRead")}), "Socket Read"},
      {"jdk.SocketWrite", kEvent,
       timed({stack, text("host"), text("address"), port, bytes("bytesWritten")}), "Socket Write"},
      // These have no events, but `jfr view` fails on a type that is missing.
      {"jdk.JavaErrorThrow", kEvent, timed({stack, {"thrownClass", kJfrClass, kPooled}}),
       "Java Error"},
      {"jdk.GCPhasePauseLevel1", kEvent, timed({gc, text("name")}), "GC Phase Pause Level 1"},
      {"jdk.GCPhasePauseLevel2", kEvent, timed({gc, text("name")}), "GC Phase Pause Level 2"},
      {"jdk.GCPhasePauseLevel3", kEvent, timed({gc, text("name")}), "GC Phase Pause Level 3"},
      {"jdk.GCPhasePauseLevel4", kEvent, timed({gc, text("name")}), "GC Phase Pause Level 4"},
      {"jdk.JavaMonitorWait", kEvent, timed({stack}), "Java Monitor Wait"},
      {"jdk.ThreadSleep", kEvent, timed({stack}), "Java Thread Sleep"},
  };
}

void add_jfr_timeline(const Selection& selection, JfrConstants& constants, JfrChunk& chunk) {
  std::uint64_t gc_id = 0;
  for (const JvmActivity& jvm : summarize_jvms(selection)) {
    const std::uint64_t thread = constants.whole_process(jvm.process);
    const auto method_of = [&](const Span& span) {
      return constants.method({.name = span.name, .kind = FrameKind::kC2});
    };
    if (jvm.settings != nullptr) {
      add_jfr_settings(selection.profile.processes[raw(jvm.process)], *jvm.settings, selection.from,
                       chunk);
    }
    for (const Span* span : jvm.pauses.listed) add_jfr_pause(*span, gc_id++, thread, chunk);
    for (const Span* span : jvm.safepoints.listed) {
      chunk.add_event("jdk.ExecuteVMOperation",
                      timed_values(*span, thread).text(span->name).number(1));
    }
    for (const Span* span : jvm.compilations.listed) {
      JfrValues values = timed_values(*span, thread);
      values.number(span->number("id") & 0x7fff'ffff).number(method_of(*span));
      values.number(span->number("tier") & 7).number(span->details.count("osr"));
      chunk.add_event("jdk.Compilation", values.number(1));
    }
    for (const Span* span : jvm.deoptimizations.listed) {
      JfrValues values = timed_values(*span, thread);
      values.number(method_of(*span)).number(kNoJfrInt).number(span->number("bci") & 0xffff);
      values.text(span->detail("reason")).text(span->detail("action"));
      chunk.add_event("jdk.Deoptimization", values);
    }
    add_jfr_class_counts(jvm, chunk);
  }
}

void add_jfr_io(const Selection& selection, JfrConstants& constants, JfrChunk& chunk) {
  std::map<std::pair<ThreadId, Nanos>, const Sample*> samples;
  for (const Sample* each : selection.samples) samples[{each->thread, each->time}] = each;
  for (const Span* each : selection.timeline->spans) {
    const Span& span = *each;
    if (span.kind != "io" || !span.thread) continue;
    // Samples' times are kept in microseconds.
    const auto found = samples.lower_bound({*span.thread, span.start - kMicrosecond});
    if (found == samples.end() ||
        found->first > std::pair{*span.thread, span.start + span.duration})
      continue;
    const bool is_file = span.name.starts_with('/') || span.name.starts_with("...") ||
                         span.name == "[pipe]" || span.detail("call").ends_with("sync");
    const char* type = jfr_io_type(span, is_file);
    if (type == nullptr) continue;
    const Sample& sample = *found->second;
    JfrValues values = timed_values(span, constants.thread(*span.thread));
    values.number(
        constants.stack(selection.profile.stacks[raw(sample.stack)].parent, sample.cut != 0));
    if (is_file) {
      values.text(span.name);
    } else {
      const std::size_t colon =
          span.name.starts_with("unix:") ? std::string::npos : span.name.rfind(':');
      const std::string host = span.name.substr(0, colon);
      const auto port =
          colon == std::string::npos ? 0 : std::strtoul(&span.name[colon + 1], nullptr, 10);
      values.text(host).text(host).number(port & 0xffff);
    }
    if (!span.detail("call").ends_with("sync")) values.number(span.number("bytes"));
    chunk.add_event(type, values);
  }
}

}  // namespace jvmbpf
