#include "userspace/views/summary.h"

#include "userspace/views/text_parts.h"

namespace jvmbpf {

Result<void> write_summary(const Profile& profile, Output& out) {
  constexpr std::size_t kProcesses = 5;
  constexpr std::size_t kFunctions = 10;
  TRY_VALUE(selection, select_samples(profile, {}));
  const Statistics statistics = compute_statistics(selection);
  const CallTree tree = build_call_tree(selection);
  if (const std::string partial = partial_total(selection); !partial.empty()) {
    out.print("{}\n\n", partial);
  }
  for (const std::string& table :
       {process_table(selection, statistics, kProcesses),
        function_table(tree, selection, function_totals(tree), kFunctions)}) {
    if (!table.empty()) out.print("{}\n", table);
  }
  out.write(other_events_line(selection));
  out.write(note_lines(profile, statistics, kProcesses));
  out.write(unsampled_time_line(statistics));
  out.write(quality_lines(profile, statistics.quality));
  if (statistics.quality.samples == 0) {
    const bool is_cpu =
        profile.events.empty() || profile.events.front().quantity == Quantity::kCpuTime;
    out.write(is_cpu ? "The target used next to no CPU time.\n"
                     : "The event never came in the target.\n");
  }
  return {};
}

}  // namespace jvmbpf
