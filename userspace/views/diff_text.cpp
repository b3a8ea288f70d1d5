#include "userspace/views/diff_text.h"

#include <algorithm>
#include <cmath>

#include "base/units.h"
#include "userspace/views/format_table.h"
#include "userspace/views/layout.h"

namespace jvmbpf {
namespace {

bool is_in_cores(const Diff& diff) { return diff.per == Per::kSecond && diff.unit == "ns"; }

std::string rate_text(const Diff& diff, double rate) {
  if (is_in_cores(diff)) return fmt::format("{:.3f}", rate);
  if (diff.unit == "count" && rate < 1000) {
    return diff.per == Per::kRun ? fmt::format("{:g}", rate) : fmt::format("{:.3g}", rate);
  }
  return format_value(static_cast<std::uint64_t>(std::min(std::round(rate), 1e19)), diff.unit);
}

std::string rate_text(const Diff& diff, const Diff::Side& side, std::uint64_t value) {
  return rate_text(diff, static_cast<double>(value) * side.rate_per_value);
}

std::string relative_text(const Diff& diff, const Diff::Change& change) {
  const auto relative = diff.relative(change);
  if (!relative) return "new";
  if (change.value.after == 0) return "gone";
  return *relative >= 9 ? fmt::format("x{:.0f}", 1 + *relative)
                        : fmt::format("{:+.1f}%", 100 * *relative);
}

std::string side_line(std::string_view prefix, const Diff& diff, const Diff::Side& side) {
  const bool lacks_count = diff.unit != "count" && side.samples == side.total;  // It is folded.
  std::string text =
      side.label + ": " + (lacks_count ? "folded stacks" : counted(side.samples, "sample"));
  if (side.duration > 0) text += " over " + format_duration(side.duration);
  const std::string rate = rate_text(diff, side, side.total);
  if (diff.per == Per::kRequest) {
    text += fmt::format(", {} for each of {}", rate, counted(side.requests, "request"));
  } else if (diff.per == Per::kSecond) {
    text += fmt::format(", {} {}", rate, is_in_cores(diff) ? diff.rate_unit : "a second");
  } else if (diff.unit != "count" || side.total != side.samples || side.rate_per_value != 1) {
    text += fmt::format(", {} in all", rate);
  }
  return wrap(prefix, text);
}

std::string cause_name(const Diff& diff, const Diff::Cause& cause) {
  std::string text = diff.names[cause.name].text;
  if (cause.caller != 0) return text + ", under " + diff.names[cause.caller].text;
  return cause.callee != 0 ? text + ", in " + diff.names[cause.callee].text : text;
}

std::string causes_table(const Diff& diff) {
  const bool is_marked = diff.has_marked_cause();
  std::vector<std::vector<std::string>> rows{{"before", "after", "function"}};
  if (is_marked) rows[0].insert(rows[0].end() - 1, {"change  ", "of itself", "of all"});
  const double all = static_cast<double>(diff.before.total) * diff.before.rate_per_value;
  for (const Diff::Cause& cause : diff.causes) {
    const Diff::Change& change = cause.change;
    auto& row = rows.emplace_back();
    row = {rate_text(diff, diff.before, change.value.before),
           rate_text(diff, diff.after, change.value.after)};
    if (is_marked) {
      row.push_back((change.rate < 0 ? "-" : "+") + rate_text(diff, std::abs(change.rate)) + " *");
      row.push_back(relative_text(diff, change));
      row.push_back(all > 0 ? fmt::format("{:+.1f}%", 100 * change.rate / all) : "");
    }
    row.push_back(is_marked ? cause_name(diff, cause) : diff.names[cause.name].text);
  }
  return format_table(rows);
}

}  // namespace

std::string basis_text(const Diff& diff) {
  const bool are_runs = diff.before.is_whole_run && diff.after.is_whole_run;
  if (diff.per == Per::kRequest) return diff.event + " per request";
  if (diff.per == Per::kSecond) {
    const bool is_one_a_run = !are_runs && (diff.before.is_whole_run || diff.after.is_whole_run);
    return diff.event + " per second" +
           (is_one_a_run ? ", since only one is a command's whole run" : "");
  }
  if (are_runs) return diff.event + " per run: both are a command's whole run, so totals count";
  return diff.event + " per run: the totals as they are";
}

OverallText overall_text(const Diff& diff) {
  const double was = static_cast<double>(diff.before.total) * diff.before.rate_per_value;
  if (std::abs(diff.overall.rate) <= diff.sampling_noise) {
    if (diff.sampling_noise >= was) return {"None", "that so few samples can show"};
    return {"None", fmt::format("in the total beyond sampling noise, which can hide {:.1f}%",
                                100 * diff.sampling_noise / was)};
  }
  const std::string figure = relative_text(diff, diff.overall);
  if (!diff.overall.rate_significant) return {figure, "which equal runs can differ by"};
  double explained = 0;
  for (const Diff::Cause& cause : diff.causes) explained += cause.change.rate;
  if (diff.has_marked_cause() && explained / diff.overall.rate >= 0.5)
    return {figure, "beyond noise"};
  const std::string where =
      diff.has_marked_cause() ? "mostly spread over other code: " : "but no code stands out: ";
  return {figure, where + (diff.overall.rate > 0 ? "more of the same work, or a slower machine"
                                                 : "less of the same work, or a faster machine")};
}

std::vector<std::string> diff_notes(const Diff& diff) {
  std::vector<std::string> notes = diff.changes;
  if (diff.inlined.empty()) return notes;
  const auto& [name, into] = diff.inlined.front();
  std::string& note =
      notes.emplace_back(fmt::format("{} counts as {}, where it seems to be inlined on one side.",
                                     diff.names[name].text, diff.names[into].text));
  if (diff.inlined.size() > 1) {
    note += fmt::format(" -f json has {} more like it.", diff.inlined.size() - 1);
  }
  return notes;
}

Result<void> write_text_diff(const Diff& diff, Output& out) {
  const auto [figure, remark] = overall_text(diff);
  out.write(side_line("Before   ", diff, diff.before) + side_line("After    ", diff, diff.after) +
            wrap("Compared ", basis_text(diff)) +
            wrap("Change   ", figure + (figure == "None" ? " " : ", ") + remark));
  const std::vector<std::string> notes = diff_notes(diff);
  if (!notes.empty()) out.write("\n");
  for (const std::string& note : notes) out.write(wrap("", note));
  const std::string unit = is_in_cores(diff) ? ", in " + diff.rate_unit : "";
  if (diff.has_marked_cause()) {
    out.print("\nWhat changed{}\n{}\n* Beyond noise. No row includes another's samples.\n", unit,
              causes_table(diff));
    return {};
  }
  out.write("\nNo function's change is beyond noise.\n");
  if (!diff.causes.empty()) {
    out.print("\nThe nearest, which may be chance{}\n{}", unit, causes_table(diff));
  }
  return {};
}

}  // namespace jvmbpf
