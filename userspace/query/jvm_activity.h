#pragma once

// What each JVM did of its own accord: a summary of its timeline's spans and gauges.

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "userspace/query/selection.h"

namespace jvmbpf {

// The JVM's counters miss nothing. Its logs, which give the spans, can.
struct JvmEvents {
  std::uint64_t count = 0;
  Nanos time = 0;
  std::vector<const Span*> listed;  // In time order.

  [[nodiscard]] const Span* longest() const;  // Null if none is listed.
};

struct JvmActivity {
  ProcessId process{};
  const Span* settings = nullptr;
  JvmEvents pauses, safepoints, compilations, deoptimizations;
  std::uint64_t classes_loaded = 0, classes_unloaded = 0;
  std::vector<const Gauge*> readings;
};

// For each of selected_processes(), within the range. Those that were stopped longest come first.
std::vector<JvmActivity> summarize_jvms(const Selection& selection);

struct CompileStep {
  Nanos time = 0;
  std::string what;  // "seen in C1", "compiled at tier 4", "deoptimised (unstable_if)".
};
struct CompileHistory {
  std::string_view method;
  std::vector<CompileStep> steps;
};
// Of the methods that were most often the innermost compiled or interpreted frame.
std::vector<CompileHistory> compile_histories(const Selection& selection, const JvmActivity& jvm,
                                              std::size_t limit);

// "G1 Young (G1 Evacuation Pause), 4.20 ms at 1.25 s".
std::string describe_pause(const Profile& profile, const Span& span);

}  // namespace jvmbpf
