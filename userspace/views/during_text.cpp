#include <fmt/core.h>

#include <algorithm>

#include "base/units.h"
#include "userspace/profile/time_sum.h"
#include "userspace/views/layout.h"
#include "userspace/views/text_parts.h"

namespace jvmbpf {

std::string during_text(const View& view, const DuringSummary& summary) {
  const std::string slower =
      view.slower_than > 0 ? " slower than " + format_duration(view.slower_than) : "";
  const std::string took = summary.calls == 0 ? ""
                                              : fmt::format(" They took {}, and the longest {}.",
                                                            format_duration(summary.time),
                                                            format_duration(summary.longest));
  std::string text =
      wrap("", fmt::format("During {}: {}{}, of {} recorded.{}", view.during,
                           counted(summary.calls, summary.requests > 0 ? "request" : "call"),
                           slower, format_count(summary.named), took));
  Nanos sampled = 0;
  for (const Nanos time : summary.by_state) add_time(sampled, time);
  // A request also spends time with no thread, or with one whose samples can't be told apart.
  if (summary.requests > 0)
    sampled = std::max(sampled + summary.unread + summary.elsewhere, summary.time);
  std::vector<std::vector<std::string>> rows{
      {"share", "time", summary.requests > 0 ? "it was" : "the thread was"}};
  const auto add = [&](Nanos part, Nanos whole, const char* what) {
    if (part > 0) rows.push_back({format_percent(part, whole), format_duration(part), what});
  };
  const auto in_state = [&](ThreadState state) { return summary.by_state.at(raw(state)); };
  add(summary.unread, sampled, "waiting to be read");
  add(summary.elsewhere, sampled, "on no thread that is known");
  add(in_state(ThreadState::kRunning), sampled, "running");
  add(in_state(ThreadState::kRunnable) - summary.throttled, sampled, "waiting for a CPU");
  add(summary.throttled, sampled, "waiting for a CPU while its cgroup was throttled");
  add(in_state(ThreadState::kSleeping), sampled, "sleeping");
  add(in_state(ThreadState::kDiskWait), sampled, "in a disk wait");
  add(summary.gc_pauses, summary.time, "in a GC pause, whatever its state");
  if (rows.size() > 1) text += format_table(rows);
  if (summary.without_thread > 0) {
    text += wrap("Note: ",
                 counted(summary.without_thread, "call") +
                     " ran on virtual threads whose ids are not known, so they are left out.");
  }
  return text + "\n";
}

}  // namespace jvmbpf
