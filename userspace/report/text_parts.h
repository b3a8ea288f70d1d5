#pragma once

// The paragraphs and tables that the text report, `info` and the end of `record` share.

#include <cstddef>
#include <string>
#include <string_view>

#include "userspace/profile/call_tree.h"
#include "userspace/report/programs.h"

namespace jvmbpf {

// "1 sample", "1,200 samples".
std::string counted(std::uint64_t count, std::string_view noun);
// "  and 3 more", if `count` things were cut short at `limit`.
std::string rest_line(std::size_t count, std::size_t limit);
// What would make stacks that were cut for `reason` whole. Empty if nothing is known to.
std::string_view cut_advice(std::string_view reason, const std::optional<JvmInfo>& jvm);

// Why `selection` has no samples, in a sentence or two.
std::string why_empty(const Profile& profile, const View& view, const Selection& selection);

// Each is whole lines, or empty if it has nothing to say.
std::string process_table(const Profile& profile, const Selection& selection,
                          const Statistics& statistics, std::size_t limit);
std::string function_table(const CallTree& tree, const Selection& selection,
                           std::span<const FunctionTotal> functions, std::size_t limit);
// The events that `selection` leaves out, and how to see them.
std::string other_events_line(const Profile& profile, const Selection& selection);
// Samples kept, lost and cut. Lost samples are those of the whole recording.
std::string quality_lines(const Profile& profile, const Quality& quality);
// Idle, stolen, throttled and outside time.
std::string unsampled_time_line(const Statistics& statistics);
// The machine's notes, and the first `limit` notes on processes.
std::string note_lines(const Profile& profile, const Statistics& statistics, std::size_t limit);

}  // namespace jvmbpf
