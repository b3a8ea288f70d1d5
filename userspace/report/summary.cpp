#include "userspace/report/summary.h"

#include "userspace/report/text_parts.h"

namespace jvmbpf {

Result<void> write_summary(const Profile& profile, Output& out) {
  constexpr std::size_t kProcesses = 5;
  constexpr std::size_t kFunctions = 10;
  const View view;
  TRY_VALUE(selection, select_samples(profile, view));
  const Statistics statistics = compute_statistics(profile, selection);
  const CallTree tree = build_call_tree(profile, view, selection);
  for (const std::string& table :
       {process_table(profile, selection, statistics, kProcesses),
        function_table(tree, selection, function_totals(tree), kFunctions)}) {
    if (!table.empty()) out.print("{}\n", table);
  }
  out.write(other_events_line(profile, selection));
  out.write(note_lines(profile, statistics, kProcesses));
  out.write(unsampled_time_line(statistics));
  out.write(quality_lines(profile, statistics.quality));
  if (statistics.quality.samples == 0) {
    const bool is_cpu = profile.events.empty() || profile.events.front().name == "cpu";
    out.write(is_cpu ? "The target used next to no CPU time.\n"
                     : "The event never came in the target.\n");
  }
  return {};
}

}  // namespace jvmbpf
