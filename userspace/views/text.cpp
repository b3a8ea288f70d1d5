#include <algorithm>
#include <iterator>

#include "base/units.h"
#include "userspace/findings/findings.h"
#include "userspace/query/during_summary.h"
#include "userspace/query/group.h"
#include "userspace/views/format_table.h"
#include "userspace/views/incident_formats.h"
#include "userspace/views/jvm_activity_formats.h"
#include "userspace/views/layout.h"
#include "userspace/views/overview_formats.h"
#include "userspace/views/route_formats.h"
#include "userspace/views/stack_text.h"
#include "userspace/views/text_parts.h"

namespace jvmbpf {
namespace {

constexpr std::size_t kProcessesShown = 10;

std::size_t count_lines(std::string_view text) {
  return static_cast<std::size_t>(std::ranges::count(text, '\n'));
}

// A report's findings, in two parts: those that fit in `room` lines, and the rest.
std::pair<std::string, std::string> findings_text(const Selection& selection, std::size_t room) {
  const std::vector<Finding> findings = find_findings(selection);
  constexpr std::size_t kShown = 8;
  constexpr std::size_t kLinesAround = 3;  // The heading, the pointer to the rest, and a blank one.
  std::string first, rest;
  std::size_t count_first = 0;
  for (std::size_t i = 0; i < std::min(findings.size(), kShown); ++i) {
    const std::string text = finding_text(i + 1, findings[i], selection);
    const bool fits = rest.empty() && count_lines(first + text) + kLinesAround <= room;
    (fits ? first : rest) += text;
    count_first += fits ? 1 : 0;
  }
  if (findings.size() > kShown)
    (rest.empty() ? first : rest) +=
        fmt::format("  and {} more, in -f json\n", findings.size() - kShown);
  if (first.empty()) return {"", rest.empty() ? "" : "Findings\n" + rest};
  if (rest.empty()) return {"Findings\n" + first, ""};
  return {fmt::format("Findings\n{}  and {} more, below\n", first, findings.size() - count_first),
          "More findings\n" + rest};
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
  return groups_table(selection, label([](const GroupKey& key) { return key.name(); }), ranked,
                      kShown);
}

// Those that have more than one row, and that `--by` has not shown.
std::vector<std::string> breakdown_tables(const Selection& selection, const Overview& overview) {
  constexpr std::size_t kShown = 5;
  std::vector<std::string> tables;
  const auto add = [&](const std::string& title, const std::vector<Group<std::string>>& groups) {
    if (groups.size() > 1) tables.push_back(groups_table(overview.busy, title, groups, kShown));
  };
  const auto is_by = [&](GroupKey::Kind key) {
    return selection.view.by == std::vector<GroupKey>{key};
  };
  if (!is_by(GroupKey::kPool) && !is_by(GroupKey::kThread)) add("pool", overview.pools());
  if (!is_by(GroupKey::kEntry)) add("entry", overview.entries());
  add("package", overview.packages());
  return tables;
}

// Paragraphs, of which some may be empty.
std::vector<std::string> parts_with_samples(const Selection& selection,
                                            const Statistics& statistics,
                                            const std::string& during) {
  constexpr std::size_t kFirstScreen = 25, kOwnMethods = 8;
  const Overview overview{selection};
  const std::string head =
      during + headline(selection, statistics.quality.samples) + idle_line(selection, overview);
  const std::string own = own_code_table(overview, kOwnMethods);
  const std::size_t needed = std::min(kFirstScreen, count_lines(head + own) + 1);
  const auto [findings, more_findings] =
      findings_text(selection, own.empty() ? SIZE_MAX : kFirstScreen - needed);
  std::vector<std::string> parts{
      findings, head, group_table(selection), own, waits_table(overview), more_findings};
  if (!selection.profile.is_folded())
    parts.push_back(process_table(selection, statistics, kProcessesShown));
  parts.push_back(routes_text(selection));
  std::ranges::move(breakdown_tables(selection, overview), std::back_inserter(parts));
  parts.push_back(jvm_activity_text(selection));
  const CallTree tree = build_call_tree(overview.busy);
  parts.push_back(
      function_table(tree, overview.busy, function_totals(tree), own.empty() ? 30 : 15));
  std::ranges::move(hottest_stacks(overview, tree), std::back_inserter(parts));
  return parts;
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
  const Statistics statistics = compute_statistics(selection);
  const std::string during =
      view.during.empty() ? "" : during_text(view, summarise_during(selection));
  out.write(incidents_text(selection));
  if (selection.samples.empty()) {
    const std::string findings = findings_text(selection, SIZE_MAX).first;
    out.write(findings + (findings.empty() ? "" : "\n") + during + wrap("", why_empty(selection)));
    out.write(routes_text(selection));
    out.write(jvm_activity_text(selection));
  } else {
    for (const std::string& part : parts_with_samples(selection, statistics, during)) {
      if (!part.empty()) out.print("{}\n", part);
    }
  }
  if (profile.is_folded()) return {};
  out.write(other_events_line(selection));
  out.write(imprecision_note(statistics.quality));
  out.write(note_lines(profile, statistics, kProcessesShown));
  out.write(unsampled_time_line(statistics));
  out.write(quality_lines(profile, statistics.quality));
  return {};
}

}  // namespace jvmbpf
