#include "userspace/report/findings.h"

#include <absl/strings/str_replace.h>
#include <fmt/core.h>
#include <re2/re2.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/units.h"
#include "userspace/report/statistics.h"
#include "userspace/report/text_parts.h"
#include "userspace/report/thread_role.h"

namespace jvmbpf {
namespace {

// Shares of one process's CPU time.
constexpr double kGcShare = 0.15;
constexpr double kCompilerShare = 0.20;
constexpr double kInterpreterShare = 0.10;
constexpr double kStackTraceShare = 0.05;
constexpr double kClockShare = 0.02;
// Shares of the time that was recorded.
constexpr double kThrottledShare = 0.05;
constexpr double kPinnedShare = 0.90;
// With less, a share is mostly chance, or is a share of next to nothing.
constexpr std::uint64_t kFewestSamples = 50;
constexpr double kFewestCores = 0.02;

// Stacks with a frame that matches a pattern.
class MarkedStacks {
 public:
  MarkedStacks(const Profile& profile, std::string pattern)
      : pattern_(std::move(pattern)), marked_(profile.stacks.size()) {
    const RE2 expression{pattern_};
    std::vector<bool> frames(profile.frames.size());
    for (std::uint32_t id = 0; id < frames.size(); ++id) {
      const std::string_view name = profile.frames[FrameId{id}].name;
      frames[id] = RE2::PartialMatch({name.data(), name.size()}, expression);
    }
    for (std::size_t id = 1; id < marked_.size(); ++id) {
      marked_[id] =
          marked_[raw(profile.stacks[id].parent)] || frames[raw(profile.stacks[id].frame)];
    }
  }
  [[nodiscard]] const std::string& pattern() const { return pattern_; }
  [[nodiscard]] std::uint64_t weight_in(const std::vector<const Sample*>& samples) const {
    std::uint64_t weight = 0;
    for (const Sample* sample : samples) weight += marked_[raw(sample->stack)] ? sample->weight : 0;
    return weight;
  }

 private:
  std::string pattern_;
  std::vector<bool> marked_;
};

// One process, as the rules see it.
struct Suspect {
  const Profile& profile;
  const Selection& selection;
  const Process& process;
  const ProcessStatistics& statistics;
  const std::vector<const Sample*>& samples;
  // All its CPU time in the range: a filter must not inflate the share of what it keeps.
  std::uint64_t whole;

  [[nodiscard]] bool spends(std::uint64_t part, double share) const {
    return part > 0 && ratio(part, whole) >= share;
  }
  [[nodiscard]] Finding finding(std::string rule, std::string_view what, std::uint64_t part) const {
    Finding found;
    found.rule = std::move(rule);
    found.title =
        fmt::format("{} takes {} of {}", what, format_percent(part, whole), process_label(process));
    found.evidence = fmt::format("{} of its {} {}", format_value(part, selection.unit),
                                 format_value(whole, selection.unit),
                                 selection.unit == "ns" ? "of CPU time" : "samples");
    found.share = ratio(part, selection.total);
    found.pid = process.pid;
    return found;
  }
};

// RE2::QuoteMeta also escapes bytes of UTF-8 and punctuation that JavaScript may refuse.
std::string literal_pattern(std::string_view text) {
  std::string pattern;
  for (const char each : text) {
    if (std::string_view{R"(\^$.|?*+()[]{})"}.find(each) != std::string_view::npos) pattern += '\\';
    pattern += each;
  }
  return "^" + pattern + "$";
}

std::optional<Finding> busy_collector(const Suspect& suspect) {
  if (!suspect.spends(suspect.statistics.split.gc, kGcShare)) return std::nullopt;
  Finding found = suspect.finding("gc", "Garbage collection", suspect.statistics.split.gc);
  found.evidence += " went to the collector's threads.";
  found.advice = "Allocate less, or give the heap more room (-Xmx) if it is nearly full.";
  found.thread_pattern = kGcThreadPattern;
  return found;
}

std::optional<Finding> busy_compiler(const Suspect& suspect) {
  const std::uint64_t compiling = suspect.statistics.split.compiler;
  if (!suspect.spends(compiling, kCompilerShare)) return std::nullopt;
  Finding found = suspect.finding("compiler", "The JIT compiler", compiling);
  found.evidence += " went to compiler threads.";
  found.advice =
      "This is normal while a JVM warms up. If it lasts, look for classes that are generated all "
      "the time, or a full code cache (-XX:ReservedCodeCacheSize).";
  found.thread_pattern = kCompilerThreadPattern;
  return found;
}

// Counts the methods that are still interpreted in the later half: the others were warming up.
std::optional<Finding> stuck_in_interpreter(const Suspect& suspect) {
  constexpr double kHotMethodShare = 0.01;
  std::map<std::string_view, std::pair<std::uint64_t, std::uint64_t>> methods;  // All, and late.
  const Nanos middle = suspect.samples[suspect.samples.size() / 2]->time;
  for (const Sample* sample : suspect.samples) {
    if (sample->stack == kEmptyStack) continue;
    const Frame leaf = suspect.profile.frames[suspect.profile.stacks[raw(sample->stack)].frame];
    if (leaf.kind != FrameKind::kInterpreted || (leaf.flags & kFrameNativeMethod) != 0) continue;
    methods[leaf.name].first += sample->weight;
    if (sample->time >= middle) methods[leaf.name].second += sample->weight;
  }
  std::uint64_t stuck = 0;
  std::pair<std::uint64_t, std::string_view> hottest;
  for (const auto& [name, weights] : methods) {
    if (!suspect.spends(2 * weights.second, kHotMethodShare)) continue;
    stuck += std::min(weights.first, 2 * weights.second);
    hottest = std::max(hottest, {weights.first, name});
  }
  if (!suspect.spends(stuck, kInterpreterShare)) return std::nullopt;
  Finding found = suspect.finding("interpreter", "Hot code in the interpreter", stuck);
  found.evidence += fmt::format(" went to methods that stayed interpreted, above all {} ({}).",
                                hottest.second, format_percent(hottest.first, suspect.whole));
  const auto& jvm = suspect.process.jvm;
  found.advice = jvm && std::ranges::count(jvm->flags, "-Xint") > 0
                     ? "Remove -Xint, which turns the JIT compiler off."
                     : "The JIT compiler skips a method of over 8,000 bytes of bytecode or one "
                       "that -XX:CompileCommand excludes, and stops when the code cache is full.";
  found.frame_pattern = literal_pattern(hottest.second);
  return found;
}

std::optional<Finding> fills_stack_traces(const Suspect& suspect, const MarkedStacks& stacks) {
  const std::uint64_t weight = stacks.weight_in(suspect.samples);
  if (!suspect.spends(weight, kStackTraceShare)) return std::nullopt;
  Finding found = suspect.finding("stack-traces", "Filling in stack traces", weight);
  found.evidence += " went to Throwable.fillInStackTrace.";
  found.advice =
      "Throw less often, or make the exception without a trace (writableStackTrace = false).";
  found.frame_pattern = stacks.pattern();
  return found;
}

// With a fast source, clock_gettime enters the kernel only for clocks of CPU time.
std::string slow_clock_pattern(const std::string& source) {
  const bool slow = source == "hpet" || source == "acpi_pm" || source == "xen" || source == "pit";
  return fmt::format("^(read_hpet|acpi_pm_read.*|pit_read{})$",
                     slow ? "|.*sys_clock_gettime|.*sys_gettimeofday" : "");
}

std::optional<Finding> reads_slow_clock(const Suspect& suspect, const MarkedStacks& stacks) {
  const std::uint64_t weight = stacks.weight_in(suspect.samples);
  if (!suspect.spends(weight, kClockShare)) return std::nullopt;
  const std::string& source = suspect.profile.info.clock_source;
  Finding found = suspect.finding("clock-source", "Reading a slow clock", weight);
  found.evidence += " went to reading the time in the kernel" +
                    (source.empty() ? "." : ", whose clock source is " + source + ".");
  found.advice =
      "Use tsc if /sys/devices/system/clocksource/clocksource0/available_clocksource lists it.";
  found.frame_pattern = stacks.pattern();
  return found;
}

std::optional<Finding> throttled_cgroup(const Suspect& suspect) {
  const Nanos throttled = suspect.statistics.throttled;
  const Nanos duration = suspect.selection.duration;
  if (duration <= 0 || ratio(throttled, duration) < kThrottledShare) return std::nullopt;
  Finding found = suspect.finding("throttled", "", 0);
  found.title = process_label(suspect.process) + " is held back by its CPU limit";
  found.evidence =
      fmt::format("The cgroup {} was throttled for {}, summed over CPUs, in {}.",
                  suspect.process.cgroup, format_duration(throttled), format_duration(duration));
  found.advice = "Raise the limit (cpu.max, --cpus, limits.cpu), or run fewer threads at once.";
  found.share = std::min(ratio(throttled, duration), 1.0);
  return found;
}

std::optional<Finding> pinned_thread(const Suspect& suspect) {
  const Nanos duration = suspect.selection.duration;
  if (duration < kSecond || suspect.selection.unit != "ns") return std::nullopt;
  std::map<ThreadId, std::uint64_t> threads;
  for (const Sample* sample : suspect.samples) threads[sample->thread] += sample->weight;
  std::erase_if(threads,
                [&](const auto& each) { return ratio(each.second, duration) < kPinnedShare; });
  if (threads.empty()) return std::nullopt;
  const auto [id, weight] =
      *std::ranges::max_element(threads, {}, [](const auto& each) { return each.second; });
  const Thread& thread = suspect.profile.threads[raw(id)];
  Finding found = suspect.finding("pinned-thread", "", weight);
  found.title =
      fmt::format("Thread {} of {} uses a whole core", thread.name, process_label(suspect.process));
  found.evidence = fmt::format(
      "It ran for {} in {}{}.", format_value(weight, "ns"), format_duration(duration),
      threads.size() > 1 ? ", as did " + counted(threads.size() - 1, "other thread") : "");
  found.advice = "It is a bottleneck that more cores won't help, or it is spinning.";
  found.tid = thread.tid;
  return found;
}

Selection weighed(Selection selection, const Profile& profile) {
  selection.count = false;
  selection.unit = profile.events[raw(selection.event)].unit;
  selection.total = 0;
  for (const Sample* sample : selection.samples) selection.total += sample->weight;
  return selection;
}

std::vector<std::uint64_t> unfiltered_totals(const Profile& profile, const Selection& selection) {
  std::vector<std::uint64_t> totals(profile.processes.size());
  for (const Sample& sample : profile.samples) {
    if (sample.event == selection.event && sample.time >= selection.from &&
        (sample.time < selection.to || selection.to >= profile.duration)) {
      totals[raw(profile.threads[raw(sample.thread)].process)] += sample.weight;
    }
  }
  return totals;
}

std::string shell_quoted(const std::string& word) {
  return "'" + absl::StrReplaceAll(word, {{"'", R"('\'')"}}) + "'";
}

}  // namespace

std::vector<Finding> find_findings(const Profile& profile, const Selection& selection) {
  if (selection.samples.empty() || profile.events[raw(selection.event)].name != "cpu") return {};
  const Selection cpu = weighed(selection, profile);
  const MarkedStacks traces{profile, "Throwable(\\.fillInStackTrace|::fill_in_stack_trace)$"};
  const MarkedStacks clocks{profile, slow_clock_pattern(profile.info.clock_source)};
  const std::vector<std::uint64_t> totals = unfiltered_totals(profile, cpu);
  std::vector<std::vector<const Sample*>> samples(profile.processes.size());
  for (const Sample* sample : cpu.samples) {
    samples[raw(profile.threads[raw(sample->thread)].process)].push_back(sample);
  }

  std::vector<Finding> findings;
  const auto keep = [&](std::optional<Finding> found) {
    if (found) findings.push_back(std::move(*found));
  };
  std::set<std::string_view> cgroups;
  const Statistics statistics = compute_statistics(profile, cpu);
  for (const ProcessStatistics& each : statistics.processes) {
    const auto id = raw(each.process);
    const Suspect suspect{profile, cpu, profile.processes[id], each, samples[id], totals[id]};
    if (cgroups.insert(suspect.process.cgroup).second) keep(throttled_cgroup(suspect));
    keep(pinned_thread(suspect));
    if (each.quality.samples < kFewestSamples ||
        (cpu.duration > 0 && ratio(suspect.whole, cpu.duration) < kFewestCores)) {
      continue;
    }
    keep(busy_collector(suspect));
    keep(busy_compiler(suspect));
    keep(stuck_in_interpreter(suspect));
    keep(fills_stack_traces(suspect, traces));
    keep(reads_slow_clock(suspect, clocks));
  }
  std::ranges::stable_sort(findings, std::greater{}, &Finding::share);
  return findings;
}

std::string view_options_of(const Finding& finding) {
  std::string options;
  const auto add = [&](std::string_view option, const std::string& value) {
    options += fmt::format("{}{} {}", options.empty() ? "" : " ", option, shell_quoted(value));
  };
  if (finding.pid != Pid{}) add("--where", fmt::format("pid=^{}$", raw(finding.pid)));
  if (finding.tid) add("--where", fmt::format("tid=^{}$", raw(*finding.tid)));
  if (!finding.thread_pattern.empty()) add("--where", "thread=" + finding.thread_pattern);
  if (!finding.frame_pattern.empty()) add("--include", finding.frame_pattern);
  return options;
}

}  // namespace jvmbpf
