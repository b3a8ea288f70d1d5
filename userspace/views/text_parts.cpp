#include "userspace/views/text_parts.h"

#include <absl/strings/str_join.h>
#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "base/units.h"
#include "userspace/views/layout.h"

namespace jvmbpf {
namespace {

constexpr const char* kAvoidAgct = "record with --java outside, which does not depend on AGCT";
constexpr const char* kUseAgct = "record with --java agct, which asks the JVM for its frames";
constexpr const char* kAskDoctor = "`jvmbpf doctor -p PID` says what this JVM allows";
constexpr const char* kTurnJavaOn =
    "Java stacks were off: leave out --java off, or see why in `jvmbpf doctor -p PID`";

// The first row that starts the reason counts.
constexpr std::pair<std::string_view, std::string_view> kCutAdvice[] = {
    {"no unwind table", "build that code with .eh_frame tables or with frame pointers"},
    {"unsupported unwind rule", "build that code with frame pointers"},
    {"unwind table not loaded", "record for longer: only a library's first samples are affected"},
    {"unknown code address", "have the runtime that generates this code keep frame pointers"},
    {"too deep", "only the innermost frames are kept; --reverse still merges these stacks"},
    {"deeper than perf's copy", "the BPF walker has no such limit: see `jvmbpf doctor`"},
    {"Java frames not walked", kAskDoctor},
    {"unknown Java code", kUseAgct},
    {"half-built Java frame", kUseAgct},
    {"bad Java frame", kUseAgct},
    {"no call chain", "record with `perf record -g`"},
    {"truncated", "raise the profiler's depth, as with -XX:FlightRecorderOptions:stackdepth=2048"},
    {"AGCT", kAvoidAgct},
    {"agent busy", "record at a lower frequency (-F)"},
};

std::uint64_t sum_of_counts(const Counts& counts) {
  std::uint64_t sum = 0;
  for (const auto& [cause, count] : counts) sum += count;
  return sum;
}

// "12 ring full, 3 naming too slow", the commonest first.
std::string list_causes(const Counts& counts) {
  std::vector<std::pair<std::string, std::uint64_t>> causes{counts.begin(), counts.end()};
  std::ranges::stable_sort(causes, std::greater{}, [](const auto& cause) { return cause.second; });
  std::vector<std::string> parts;
  for (const auto& [cause, count] : causes) {
    if (count > 0) parts.push_back(format_count(count) + " " + cause);
  }
  return absl::StrJoin(parts, ", ");
}

std::string maybe_inlined_line(std::vector<const CallTree::Name*> names,
                               const Selection& selection) {
  constexpr double kLeastShare = 0.01;
  constexpr std::size_t kMostNamed = 3;
  std::ranges::stable_sort(names, std::greater{}, &CallTree::Name::maybe_inlined);
  std::vector<std::string> parts;
  for (const CallTree::Name* name : names) {
    if (ratio(name->maybe_inlined, selection.total) < kLeastShare || parts.size() == kMostNamed)
      break;
    parts.push_back(format_percent(name->maybe_inlined, selection.total) + " in " + name->text);
  }
  if (parts.empty()) return "";
  return wrap("", "Self time that may be code inlined there: " + absl::StrJoin(parts, ", ") + ".");
}

}  // namespace

std::string rest_line(std::size_t count, std::size_t limit) {
  return count > limit ? fmt::format("  and {} more\n", format_count(count - limit)) : "";
}

std::string_view cut_advice(std::string_view reason, const std::optional<JvmInfo>& jvm) {
  for (const auto& [start, advice] : kCutAdvice) {
    if (!reason.starts_with(start)) continue;
    if (!jvm) return advice;
    if (advice == kAskDoctor && jvm->mode == "off") return kTurnJavaOn;
    // The mode that would help may be the one that it had.
    return advice.starts_with("record with --java " + jvm->mode + ",") ? kAskDoctor : advice;
  }
  return {};
}

std::string why_empty(const Selection& selection) {
  const Profile& profile = selection.profile;
  const View& view = selection.view;
  if (profile.duration > 0 && selection.duration == 0) {
    const Nanos start = profile.info.start_unix_time;
    return fmt::format(
        "Nothing was recorded in that time range. The input spans {}, from {} to {}.",
        format_duration(profile.duration), format_local_time(start),
        format_local_time(start + profile.duration));
  }
  if (profile.samples.empty()) return "The input has no samples.";
  const std::string& event = selection.event().name;
  if (std::ranges::count(profile.samples, selection.event_id, &Sample::event) == 0) {
    return "The input has no " + event + " samples.";
  }
  const std::pair<bool, const char*> filters[] = {
      {!view.where.empty(), "--where"},     {!view.include.empty(), "--include"},
      {!view.exclude.empty(), "--exclude"}, {!view.focus.empty(), "--focus"},
      {!view.from.empty(), "--from"},       {!view.to.empty(), "--to"},
      {!view.during.empty(), "--during"},   {view.slower_than > 0, "--slower-than"},
      {view.no_idle, "--no-idle"}};
  std::vector<std::string> given;
  for (const auto& [is_given, option] : filters) {
    if (is_given) given.emplace_back(option);
  }
  const bool has_pattern = !view.where.empty() || !view.include.empty() || !view.focus.empty();
  return fmt::format("No {} sample passes {}.{}", event,
                     given.empty() ? "the filters" : absl::StrJoin(given, " and "),
                     has_pattern ? " Case matters in a pattern, unless it starts with (?i)." : "");
}

std::string process_table(const Selection& selection, const Statistics& statistics,
                          std::size_t limit) {
  if (statistics.processes.empty()) return "";
  std::vector<std::vector<std::string>> rows{
      {"share", selection.view.count ? "samples" : selection.event().name, "complete", "process"}};
  const std::vector<Program> programs = list_programs(selection.profile, statistics);
  for (const Program& each : programs) {
    if (rows.size() > limit) break;
    rows.push_back({format_percent(each.total, selection.total),
                    format_value(each.total, selection.unit),
                    format_percent(each.quality.complete, each.quality.samples), each.label});
  }
  if (!selection.profile.knows_completeness()) {
    for (auto& row : rows) row.erase(row.end() - 2);
  }
  return format_table(rows) + rest_line(programs.size(), limit);
}

std::string function_table(const CallTree& tree, const Selection& selection,
                           std::span<const FunctionTotal> functions, std::size_t limit) {
  std::vector<std::vector<std::string>> rows{{"self", "", "total", "function"}};
  std::size_t count = 0;
  std::vector<const CallTree::Name*> shown;
  for (const FunctionTotal& function : functions) {
    if (function.self == 0 || ++count > limit) continue;
    shown.push_back(&tree.names[function.name]);
    rows.push_back({format_percent(function.self, selection.total),
                    format_value(function.self, selection.unit),
                    format_percent(function.total, selection.total),
                    tree.names[function.name].text});
  }
  return count == 0
             ? ""
             : format_table(rows) + rest_line(count, limit) + maybe_inlined_line(shown, selection);
}

std::string finding_text(std::size_t number, const Finding& finding, const Selection& selection) {
  const std::string options = view_options_of(finding, selection);
  return wrap(fmt::format("  {}. ", number), finding.title) +
         wrap("     ", finding.evidence + " " + finding.advice) +
         (options.empty() ? "" : "     For its stacks, add " + printable(options) + "\n");
}

std::string other_events_line(const Selection& selection) {
  const Profile& profile = selection.profile;
  if (profile.events.size() < 2) return "";
  std::vector<std::uint64_t> samples(profile.events.size());
  for (const Sample& sample : profile.samples) samples[raw(sample.event)] += sample.count;
  std::vector<std::string> others;
  for (std::size_t id = 0; id < samples.size(); ++id) {
    if (id == raw(selection.event_id)) continue;
    others.push_back(profile.events[id].name + " (" + counted(samples[id], "sample") + ")");
  }
  return wrap("Other events: ", absl::StrJoin(others, ", ") + ". `report -e NAME` shows one.");
}

std::string quality_lines(const Profile& profile, const Quality& quality) {
  const std::uint64_t lost = sum_of_counts(profile.lost);
  const std::uint64_t cut = quality.samples - quality.complete;
  std::string lines = fmt::format("{} kept, {} lost, {} cut", counted(quality.samples, "sample"),
                                  format_count(lost), format_count(cut));
  if (profile.imported) lines += ", as far as the file tells";
  if (quality.samples > 0 && !profile.knows_completeness()) {
    lines += fmt::format(": {} of stacks are fully named",
                         format_percent(quality.named, quality.samples));
  } else if (quality.samples > 0) {
    lines += fmt::format(": {} of stacks are complete, {} fully named",
                         format_percent(quality.complete, quality.samples),
                         format_percent(quality.named, quality.samples));
  }
  lines = profile.imported ? wrap("", lines + ".") : lines + ".\n";
  if (lost > 0) lines += wrap("  Lost: ", list_causes(profile.lost));
  if (cut > 0) lines += wrap("  Cut: ", list_causes(quality.cut));
  return lines;
}

std::string unsampled_time_line(const Statistics& statistics) {
  const std::pair<Nanos, const char*> times[] = {
      {statistics.idle, "idle"},
      {statistics.stolen, "stolen by the hypervisor"},
      {statistics.throttled, "throttled by cgroup limits"},
      {statistics.outside, "outside this PID namespace"}};
  std::vector<std::string> parts;
  for (const auto& [time, what] : times) {
    if (time > 0) parts.push_back(format_duration(time) + " " + what);
  }
  return parts.empty() ? "" : wrap("Other CPU time: ", absl::StrJoin(parts, ", ") + ".");
}

std::string note_lines(const Profile& profile, const Statistics& statistics, std::size_t limit) {
  std::string lines;
  for (const std::string& note : profile.notes) lines += wrap("Note: ", note);
  std::size_t count = 0;
  for (const Program& program : list_programs(profile, statistics)) {
    for (const std::string& note : program.notes) {
      if (++count <= limit) lines += wrap("Note: ", program.label + ": " + note);
    }
  }
  if (count > limit)
    lines += fmt::format("`jvmbpf info` has {}.\n", counted(count - limit, "more note"));
  return lines;
}

}  // namespace jvmbpf
