#include "userspace/views/summary.h"

#include "userspace/query/trim.h"
#include "userspace/views/layout.h"
#include "userspace/views/overview_formats.h"
#include "userspace/views/text_parts.h"

namespace jvmbpf {

Result<void> write_summary(const Profile& profile, Output& out) {
  constexpr std::size_t kProcesses = 5;
  constexpr std::size_t kOwnMethods = 4;
  constexpr std::size_t kFunctions = 10;
  TRY_VALUE(selection, select_samples(profile, {}));
  const Statistics statistics = compute_statistics(selection);
  const Overview overview{selection};
  const CallTree tree = build_call_tree(overview.busy);
  if (const std::string partial = partial_total(selection); !partial.empty()) {
    out.print("{}\n\n", partial);
  }
  for (const std::string& table :
       {process_table(selection, statistics, kProcesses),
        idle_line(selection, overview) + own_code_table(overview, kOwnMethods),
        function_table(tree, overview.busy, function_totals(tree), kFunctions)}) {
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

Result<void> write_top_findings(Profile profile, Output& out, std::size_t most_items) {
  constexpr std::size_t kShown = 3;
  const std::size_t items = profile.samples.size() + profile.spans.size();
  std::string heading = "Findings";
  if (items > most_items) {
    const auto length =
        static_cast<Nanos>(static_cast<double>(profile.duration) * ratio(most_items, items));
    const TimeRange last{profile.duration - length, profile.duration};
    if (profile.recorded.empty()) profile.recorded.push_back({0, profile.duration});
    trim_since({}, last, {0, profile.duration}, profile);
    heading += " of the last " + format_duration(length);
  }
  TRY_VALUE(selection, select_samples(profile, {}));
  const std::vector<Finding> findings = find_findings(selection);
  if (findings.empty()) return {};
  out.print("\n{}\n", heading);
  for (std::size_t i = 0; i < std::min(findings.size(), kShown); ++i) {
    out.write(wrap(fmt::format("  {}. ", i + 1), findings[i].title));
    out.write(wrap("     ", findings[i].evidence));
  }
  out.print("  `jvmbpf report` has {}the next steps.\n",
            findings.size() > kShown ? fmt::format("{} more, and ", findings.size() - kShown) : "");
  return {};
}

}  // namespace jvmbpf
