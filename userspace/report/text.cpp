#include "base/text.h"

#include <algorithm>

#include "base/units.h"
#include "userspace/report/during_summary.h"
#include "userspace/report/findings.h"
#include "userspace/report/formats.h"
#include "userspace/report/jvm_activity.h"
#include "userspace/report/layout.h"
#include "userspace/report/text_parts.h"

namespace jvmbpf {
namespace {

void write_findings(const std::vector<Finding>& findings, Output& out) {
  constexpr std::size_t kShown = 8;
  if (findings.empty()) return;
  out.write("Findings\n");
  for (std::size_t i = 0; i < std::min(findings.size(), kShown); ++i) {
    out.write(wrap(fmt::format("  {}. ", i + 1), findings[i].title));
    out.write(wrap("     ", findings[i].evidence + " " + findings[i].advice));
    const std::string options = view_options_of(findings[i]);
    if (!options.empty()) out.print("     For its stacks, add {}\n", printable(options));
  }
  if (findings.size() > kShown) out.print("  and {} more, in -f json\n", findings.size() - kShown);
  out.write("\n");
}

std::string headline(const Profile& profile, const Selection& selection, std::uint64_t samples) {
  std::string text = profile.events[raw(selection.event)].name + ": ";
  if (selection.unit != "count" || selection.total != samples) {
    text += format_value(selection.total, selection.unit) + " in ";
  }
  text += counted(samples, "sample");
  if (selection.duration > 0) text += " over " + format_duration(selection.duration);
  if (selection.duration > 0 && selection.unit == "ns") {
    text += fmt::format(" ({:.2f} {})", ratio(selection.total, selection.duration),
                        busy_unit(profile.events[raw(selection.event)].name));
  }
  return wrap("", text);
}

// The totals of the `--by` roots, where they say more than the table of processes does.
std::string group_table(const Profile& profile, const View& view, const Selection& selection) {
  constexpr std::size_t kShown = 20;
  if (view.by.empty() || view.by == View{}.by) return "";
  const auto label = [&](const auto& name_of) {
    std::string text;
    for (const GroupKey key : view.by) {
      const std::string name = name_of(key);
      text += (text.empty() ? "" : " / ") + (name.empty() ? "-" : name);
    }
    return text;
  };
  Counts groups;
  for (const Sample* sample : selection.samples) {
    groups[label([&](GroupKey key) { return key_value(profile, *sample, key); })] +=
        selection.value(*sample);
  }
  std::vector<std::pair<std::string, std::uint64_t>> ranked{groups.begin(), groups.end()};
  std::ranges::stable_sort(ranked, std::greater{}, [](const auto& each) { return each.second; });
  std::vector<std::vector<std::string>> rows{
      {"share", "", label([](GroupKey key) { return group_key_names()[raw(key)]; })}};
  for (const auto& [name, value] : std::span{ranked}.first(std::min(ranked.size(), kShown))) {
    rows.push_back(
        {format_percent(value, selection.total), format_value(value, selection.unit), name});
  }
  return format_table(rows) + rest_line(ranked.size(), kShown);
}

// The stacks with the most self time, each from its leaf.
void write_hottest_stacks(const CallTree& tree, const Selection& selection, Output& out) {
  constexpr std::size_t kStacks = 3;
  constexpr std::size_t kFrames = 20;
  std::vector<std::uint32_t> leaves;
  for (std::uint32_t node = 1; node < tree.nodes.size(); ++node) {
    if (tree.nodes[node].self > 0) leaves.push_back(node);
  }
  std::ranges::stable_sort(leaves, std::greater{},
                           [&](std::uint32_t node) { return tree.nodes[node].self; });
  leaves.resize(std::min(leaves.size(), kStacks));
  for (const std::uint32_t leaf : leaves) {
    out.print("Stack with {} ({})\n", format_percent(tree.nodes[leaf].self, selection.total),
              format_value(tree.nodes[leaf].self, selection.unit));
    std::size_t depth = 0;
    std::string labels;
    for (std::uint32_t node = leaf; node != 0; node = tree.nodes[node].parent) {
      const CallTree::Name& name = tree.names[tree.nodes[node].name];
      if (!name.is_frame) {
        labels += "  " + printable(name.text) + "\n";
      } else if (++depth <= kFrames) {
        out.print("  {}\n", printable(name.text));
      }
    }
    out.print("{}{}\n", rest_line(depth, kFrames), labels);
  }
}

std::string imprecision_note(const Quality& quality) {
  constexpr double kMuch = 0.20;
  if (ratio(quality.imprecise, quality.samples) < kMuch) return "";
  return wrap(
      "Note: ",
      format_percent(quality.imprecise, quality.samples) +
          " of samples are in code that records its inlining only at safepoints, so an "
          "inlined method's time may go to a neighbour. For precise inlining, start the JVM "
          "with -XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints.");
}

}  // namespace

Result<void> write_text(const Profile& profile, const View& view, Output& out) {
  constexpr std::size_t kProcesses = 10;
  constexpr std::size_t kFunctions = 30;
  TRY_VALUE(selection, select_samples(profile, view));
  const Statistics statistics = compute_statistics(profile, selection);
  const bool is_recording = profile.format_version != 0;
  write_findings(find_findings(profile, selection), out);
  if (!view.during.empty()) {
    TRY_VALUE(summary, summarise_during(profile, view, selection));
    out.write(during_text(view, summary));
  }
  if (selection.samples.empty()) {
    out.write(wrap("", why_empty(profile, view, selection)));
  } else {
    View callers_first = view;
    callers_first.reverse = false;
    const CallTree tree = build_call_tree(profile, callers_first, selection);
    for (const std::string& part :
         {headline(profile, selection, statistics.quality.samples),
          is_recording ? process_table(profile, selection, statistics, kProcesses) : "",
          group_table(profile, view, selection), jvm_activity_text(profile, selection),
          function_table(tree, selection, function_totals(tree), kFunctions)}) {
      if (!part.empty()) out.print("{}\n", part);
    }
    write_hottest_stacks(tree, selection, out);
  }
  if (!is_recording) return {};
  out.write(other_events_line(profile, selection));
  out.write(imprecision_note(statistics.quality));
  out.write(note_lines(profile, statistics, kProcesses));
  out.write(unsampled_time_line(statistics));
  out.write(quality_lines(profile, statistics.quality));
  return {};
}

}  // namespace jvmbpf
