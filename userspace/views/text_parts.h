#pragma once

// The paragraphs and tables that the text report, `info` and the end of `record` share.

#include <cstddef>
#include <string>
#include <string_view>

#include "base/units.h"
#include "userspace/findings/findings.h"
#include "userspace/query/call_tree.h"
#include "userspace/query/during_summary.h"
#include "userspace/query/programs.h"

namespace jvmbpf {

// "  and 3 more", if `count` things were cut short at `limit`.
std::string rest_line(std::size_t count, std::size_t limit);
// What would make stacks that were cut for `reason` whole. Empty if nothing is known to.
std::string_view cut_advice(std::string_view reason, const std::optional<JvmInfo>& jvm);

// Where an event can't see all that its name suggests, the start of a headline that says so.
inline std::string partial_total(const Selection& selection) {
  if (selection.total == 0) return "";
  const Event& event = selection.event();
  if (event.sees_only.empty()) return "";
  return event.name + ": at least " + format_value(selection.total, selection.unit) + " (" +
         event.sees_only + ")";
}

// Why `selection` has no samples, in a sentence or two.
std::string why_empty(const Selection& selection);

// Each is whole lines, or empty if it has nothing to say.
std::string process_table(const Selection& selection, const Statistics& statistics,
                          std::size_t limit);
std::string function_table(const CallTree& tree, const Selection& selection,
                           std::span<const FunctionTotal> functions, std::size_t limit);
std::string finding_text(std::size_t number, const Finding& finding, const Selection& selection);
std::string during_text(const View& view, const DuringSummary& summary);
// The events that `selection` leaves out, and how to see them.
std::string other_events_line(const Selection& selection);
// Samples kept, lost and cut. Lost samples are those of the whole recording.
std::string quality_lines(const Profile& profile, const Quality& quality);
// Idle, stolen, throttled and outside time.
std::string unsampled_time_line(const Statistics& statistics);
// The machine's notes, and the first `limit` notes on processes.
std::string note_lines(const Profile& profile, const Statistics& statistics, std::size_t limit);

}  // namespace jvmbpf
