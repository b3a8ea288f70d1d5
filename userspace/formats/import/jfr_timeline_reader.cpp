#include "userspace/formats/import/jfr_timeline_reader.h"

#include "userspace/profile/jvm_timeline.h"

namespace jvmbpf {
namespace {

// As our own recordings name them.
std::string our_collector_name(const std::string& theirs) {
  constexpr std::pair<std::string_view, const char*> kNames[] = {
      {"G1New", "G1 Young"},
      {"G1Full", "G1 Full"},
      {"G1Old", "G1"},
      {"ParallelScavenge", "Parallel Young"},
      {"ParallelOld", "Parallel Full"},
      {"DefNew", "Serial Young"},
      {"SerialOld", "Serial Full"},
      {"ParNew", "CMS Young"},
      {"ConcurrentMarkSweep", "CMS"}};
  for (const auto& [name, ours] : kNames) {
    if (theirs == name) return ours;
  }
  return theirs.starts_with('Z') ? "Z" : theirs;
}

}  // namespace

void JfrTimelineReader::take(std::string_view type, const JfrValue& event, const JfrHeader& chunk,
                             JfrConstantsReader& constants) {
  const auto process = [&] { return constants.process(event["eventThread"]); };
  const auto text = [&](std::string_view field) { return builder_.text(event[field].text()); };
  const auto span = [&](const char* kind, std::string name) {
    return Span{.kind = kind,
                .name = std::move(name),
                .process = process(),
                .start = chunk.time_of(event["startTime"].number()),
                .duration = chunk.duration_of(event)};
  };
  const auto settings = [&]() -> Span& {
    return settings_.try_emplace(process(), span(kSpanJvmSettings, "")).first->second;
  };
  const auto copy = [&](std::string_view field, auto& details, const char* key) {
    if (event[field].number() > 0) details[key] = std::to_string(event[field].number());
  };

  if (type == "jdk.GCPhasePause") {
    builder_.hold(sizeof(Span));
    pauses_.push_back({event["gcId"].number(), chunk.start, span(kSpanGcPause, text("name"))});
  } else if (type == "jdk.GarbageCollection") {
    builder_.hold(sizeof(Span));
    collections_[{process(), event["gcId"].number()}] = {our_collector_name(text("name")),
                                                         text("cause")};
  } else if (type == "jdk.GCHeapSummary") {
    builder_.hold(sizeof(Span));
    copy("heapUsed", heaps_[{chunk.start, event["gcId"].number()}],
         event["when"].text() == "Before GC" ? "heap_before" : "heap_after");
  } else if (type == "jdk.Deoptimization") {
    Span trap = span(kSpanDeoptimization, builder_.text(jfr_method_name(event["method"])));
    trap.details = {{"reason", text("reason")},
                    {"action", text("action")},
                    {"bci", std::to_string(event["bci"].number())}};
    builder_.add(std::move(trap));
  } else if (type == "jdk.GCConfiguration") {
    const std::string young = text("youngCollector");
    const std::string name = our_collector_name(young == "N/A" ? text("oldCollector") : young);
    settings().name = name.substr(0, name.find(' '));
    copy("parallelGCThreads", settings().details, "ParallelGCThreads");
    copy("concurrentGCThreads", settings().details, "ConcGCThreads");
  } else if (type == "jdk.GCHeapConfiguration" && event["objectAlignment"]) {
    // Ours lacks that field, and doesn't say of which JVM it is.
    copy("minSize", settings().details, "MinHeapSize");
    copy("maxSize", settings().details, "MaxHeapSize");
    copy("initialSize", settings().details, "InitialHeapSize");
    settings().details["UseCompressedOops"] =
        event["usesCompressedOops"].number() != 0 ? "true" : "false";
  }
}

void JfrTimelineReader::finish() {
  for (auto& [id, chunk_start, pause] : pauses_) {
    const auto& [collector, cause] = collections_[{pause.process, id}];
    if (!cause.empty()) pause.details["cause"] = builder_.text(cause);
    // The JDK's name for a pause that is a whole collection.
    if (pause.name == "GC Pause" && !collector.empty()) pause.name = collector;
    if (pause.name.ends_with(" Young") || pause.name.ends_with(" Full")) {
      const auto& heap = heaps_[{chunk_start, id}];
      pause.details.insert(heap.begin(), heap.end());
    }
    if (pause.name.starts_with("Pause ") && !collector.empty())
      pause.name = collector.substr(0, collector.find(' ')) + pause.name.substr(5);
    pause.name = builder_.text(pause.name);
    builder_.add(std::move(pause));
  }
  for (auto& [process, settings] : settings_) {
    if (!settings.name.empty() && settings.details.contains("MaxHeapSize"))
      builder_.add(std::move(settings));
  }
}

}  // namespace jvmbpf
