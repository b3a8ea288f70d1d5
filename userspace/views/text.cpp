#include "base/text.h"

#include <algorithm>

#include "base/units.h"
#include "userspace/findings/findings.h"
#include "userspace/query/during_summary.h"
#include "userspace/query/group.h"
#include "userspace/views/format_table.h"
#include "userspace/views/jvm_activity_formats.h"
#include "userspace/views/layout.h"
#include "userspace/views/route_formats.h"
#include "userspace/views/text_parts.h"

namespace jvmbpf {
namespace {

void write_findings(const Selection& selection, Output& out) {
  const std::vector<Finding> findings = find_findings(selection);
  constexpr std::size_t kShown = 8;
  if (findings.empty()) return;
  out.write("Findings\n");
  for (std::size_t i = 0; i < std::min(findings.size(), kShown); ++i) {
    out.write(wrap(fmt::format("  {}. ", i + 1), findings[i].title));
    out.write(wrap("     ", findings[i].evidence + " " + findings[i].advice));
    const std::string options = view_options_of(findings[i], selection);
    if (!options.empty()) out.print("     For its stacks, add {}\n", printable(options));
  }
  if (findings.size() > kShown) out.print("  and {} more, in -f json\n", findings.size() - kShown);
  out.write("\n");
}

std::string headline(const Selection& selection, std::uint64_t samples) {
  const Profile& profile = selection.profile;
  std::string text = selection.event().name + ": ";
  if (const std::string partial = partial_total(selection); !partial.empty()) {
    text = partial + " in ";
  } else if (selection.unit != "count" || selection.total != samples) {
    text += format_value(selection.total, selection.unit) + " in ";
  }
  text += counted(samples, "sample");
  if (selection.duration > 0) text += " over " + format_duration(selection.duration);
  if (selection.duration > 0 && selection.unit == "ns") {
    text += fmt::format(" ({:.2f} {})", ratio(selection.total, selection.duration),
                        busy_unit(selection.event()));
  }
  const auto tells_of_lack = [](const std::string& note) {
    return note.starts_with(kLacksVirtualThreads);
  };
  const Quantity quantity = selection.event().quantity;
  if ((quantity == Quantity::kWallTime || quantity == Quantity::kOffCpuTime ||
       quantity == Quantity::kLockWaitTime) &&
      std::ranges::any_of(profile.notes, tells_of_lack)) {
    text += ", without some virtual threads";
  }
  if (profile.origin == Origin::kWatchDirectory) {
    const Nanos start = profile.info.start_unix_time;
    text += fmt::format(", from {} to {}", format_local_time(start + selection.from),
                        format_local_time(start + selection.to));
  }
  return wrap("", text);
}

// The totals of the `--by` roots, where they say more than the table of processes does.
std::string group_table(const Selection& selection) {
  const View& view = selection.view;
  constexpr std::size_t kShown = 20;
  if (view.by.empty() || view.by == View{}.by) return "";
  const auto label = [&](const auto& name_of) {
    std::string text;
    for (const GroupKey& key : view.by) {
      const std::string name = name_of(key);
      text += (text.empty() ? "" : " / ") + (name.empty() ? "-" : name);
    }
    return text;
  };
  const auto ranked = largest_first(group_by(selection, [&](const Sample& sample) {
    return label([&](const GroupKey& key) { return key_value(selection.profile, sample, key); });
  }));
  std::vector<std::vector<std::string>> rows{
      {"share", "", label([](const GroupKey& key) { return key.name(); })}};
  for (const auto& group : std::span{ranked}.first(std::min(ranked.size(), kShown))) {
    rows.push_back({format_percent(group.value, selection.total),
                    format_value(group.value, selection.unit), group.key});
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
          " of samples name what is inlined at the next safepoint, so an inlined method's time may "
          "go to a neighbour. Recording with this release, as root, reads the code instead.");
}

}  // namespace

Result<void> write_text(const Selection& selection, Output& out) {
  const Profile& profile = selection.profile;
  const View& view = selection.view;
  constexpr std::size_t kProcesses = 10;
  constexpr std::size_t kFunctions = 30;
  const Statistics statistics = compute_statistics(selection);
  const bool is_recording = !profile.is_folded();
  write_findings(selection, out);
  if (!view.during.empty()) {
    out.write(during_text(view, summarise_during(selection)));
  }
  if (selection.samples.empty()) {
    out.write(wrap("", why_empty(selection)));
    out.write(routes_text(selection));
    out.write(jvm_activity_text(selection));
  } else {
    const CallTree tree = build_call_tree(selection);
    for (const std::string& part :
         {headline(selection, statistics.quality.samples),
          is_recording ? process_table(selection, statistics, kProcesses) : "",
          routes_text(selection), group_table(selection), jvm_activity_text(selection),
          function_table(tree, selection, function_totals(tree), kFunctions)}) {
      if (!part.empty()) out.print("{}\n", part);
    }
    write_hottest_stacks(tree, selection, out);
  }
  if (!is_recording) return {};
  out.write(other_events_line(selection));
  out.write(imprecision_note(statistics.quality));
  out.write(note_lines(profile, statistics, kProcesses));
  out.write(unsampled_time_line(statistics));
  out.write(quality_lines(profile, statistics.quality));
  return {};
}

}  // namespace jvmbpf
