// What a JVM's own timeline shows: long stops, and the end of its warm-up.

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/units.h"
#include "userspace/findings/rule.h"
#include "userspace/profile/jvm_timeline.h"
#include "userspace/profile/time_sum.h"
#include "userspace/query/jvm_activity.h"
#include "userspace/query/pause_causes.h"
#include "userspace/query/programs.h"
#include "userspace/query/thread_role.h"
#include "userspace/query/time_range.h"

namespace jvmbpf {
namespace {

constexpr double kPausedShare = 0.05;
constexpr Nanos kLongStop = 200 * kMillisecond;

// A stop holds up every thread that has work.
Nanos cost_of_stops(const Profile& profile, ProcessId process, Nanos time) {
  std::set<ThreadId> running;
  for (const Sample& sample : profile.samples) {
    if (sample.state == ThreadState::kRunning && profile.process_of(sample) == process)
      running.insert(sample.thread);
  }
  std::erase_if(running,
                [&](ThreadId id) { return thread_role(profile, id) != ThreadRole::kApplication; });
  const auto threads =
      std::clamp<Nanos>(std::ssize(running), 1, std::clamp<Nanos>(profile.info.cpus, 1, 1024));
  return std::min(time, kMostTime / threads) * threads;
}

std::optional<Finding> late_thread(const RuleInput& input, const JvmActivity& jvm,
                                   std::span<const LongPause> pauses) {
  const Profile& profile = input.selection.profile;
  Nanos late = 0, longest = 0;
  std::size_t count = 0;
  MainCode stacks;
  std::map<std::string, Nanos> pools;
  for (const LongPause& pause : pauses) {
    const Nanos time = pause.time_of(PauseCause::kLateThread);
    if (time < pause.stop->duration / 2) continue;
    ++count;
    add_time(late, time);
    longest = std::max(longest, time);
    if (pause.late == nullptr) continue;
    stacks.add(pause.late->stack, static_cast<double>(time));
    add_time(pools[key_value(profile, *pause.late, GroupKey::kPool)], time);
  }
  if (longest < kLongStop &&
      (input.selection.duration < kSecond || ratio(late, input.selection.duration) < kPausedShare))
    return std::nullopt;
  const Process& process = profile.processes[raw(jvm.process)];
  Finding found{.rule = "late-thread",
                .share = std::min(ratio(late, input.selection.duration), 1.0),
                .cost = cost_of_stops(profile, jvm.process, late),
                .pid = process.pid};
  found.title = process_label(process) + " stands still while one thread is late for a safepoint";
  found.evidence = fmt::format("{} waited for {} in {}, and the longest for {}.",
                               counted(count, "safepoint"), format_duration(late),
                               format_duration(input.selection.duration), format_duration(longest));
  found.advice = "-e ttsp or -e wall shows where it is.";
  if (pools.empty()) return found;
  const MainCode::Found code = stacks.find(input.own_code);
  found.evidence += fmt::format(
      " The late one was {}, in {}.",
      std::ranges::max_element(pools, {}, [](const auto& each) { return each.second; })->first,
      code.text);
  found.advice =
      "Split the loop or the copy, or for a counted loop use -XX:+UseCountedLoopSafepoints.";
  found.event =
      profile.events[raw(std::ranges::find_if(pauses, &LongPause::late)->late->event)].name;
  found.frame_pattern = literal_pattern(code.method);
  return found;
}

std::optional<Finding> long_pauses(const RuleInput& input, const JvmActivity& jvm,
                                   std::span<const LongPause> pauses) {
  const Selection& selection = input.selection;
  const Nanos duration = selection.duration;
  const Span* stop = jvm.safepoints.longest();
  const bool has_long_stop = stop != nullptr && stop->duration >= kLongStop;
  const double share = ratio(jvm.pauses.time, duration);
  if (!has_long_stop && (duration < kSecond || share < kPausedShare)) return std::nullopt;
  const Process& process = selection.profile.processes[raw(jvm.process)];
  Finding found{.rule = "pauses", .pid = process.pid};
  found.title = process_label(process) + " is often or long stopped by its JVM";
  found.evidence = fmt::format("{} took {} in {}.", counted(jvm.pauses.count, "GC pause"),
                               format_duration(jvm.pauses.time), format_duration(duration));
  found.span_kind = stop != nullptr ? kSpanVmStop : kSpanGcPause;
  if (const Span* worst = stop != nullptr ? stop : jvm.pauses.longest())
    found.time = TimeRange{worst->start, worst->start + worst->duration};
  if (stop != nullptr) {
    found.evidence +=
        fmt::format(" The longest stop was {}, for {} at {}.", stop->name,
                    format_duration(stop->duration), format_moment(selection.profile, stop->start));
  }
  if (!pauses.empty())
    found.evidence +=
        " Of that: " + describe_causes(selection.profile, pauses.front(), input.own_code) + ".";
  found.cost =
      cost_of_stops(selection.profile, jvm.process, std::max(jvm.pauses.time, jvm.safepoints.time));
  found.advice = "-e alloc shows what fills the heap, and -e ttsp what delays a stop.";
  found.share = std::min(std::max(share, ratio(jvm.safepoints.time, duration)), 1.0);
  return found;
}

// Of a `watch` directory only a part is loaded, so seconds from its start would mislead.
std::string as_from_option(const SelectedProcess& selected, Nanos time) {
  if (selected.process.key == 0) return fmt::format("{:.1f}", to_seconds(time));
  return format_local_time(selected.own.profile.info.start_unix_time + time + kSecond - 1);
}

std::optional<Finding> end_of_warm_up(const SelectedProcess& selected, const JvmActivity& jvm) {
  constexpr Nanos kBusyCompiling = 50 * kMillisecond;  // In a reading, which is about a second.
  constexpr Nanos kShortestCalm = 2 * kSecond;
  constexpr std::ptrdiff_t kFewestLaterSamples = 50;  // A JVM with no work compiles nothing either.
  if (selected.own.profile.time_resolution > 0) return std::nullopt;
  Nanos busy = kBusyCompiling;
  for (const Gauge* reading : jvm.readings) {
    if (reading->name == kGaugeCompileTime) busy = std::max(busy, reading->value / 4);
  }
  Nanos warm_at = 0, compiling = 0;
  for (const Gauge* reading : jvm.readings) {
    if (reading->name != kGaugeCompileTime || reading->value < busy) continue;
    warm_at = std::max(warm_at, reading->time);
    add_time(compiling, reading->value);
  }
  const auto is_calm = [&](const Sample* sample) { return sample->time > warm_at + kShortestCalm; };
  if (compiling == 0 ||
      std::ranges::count_if(selected.own.samples, is_calm) < kFewestLaterSamples) {
    return std::nullopt;
  }
  Finding found = selected.finding("warm-up", "", 0);
  found.is_symptom = true;
  found.title = fmt::format("{} had warmed up at {}", process_label(selected.process),
                            format_moment(selected.own.profile, warm_at));
  found.evidence = fmt::format(
      "It compiled for {} until then, and for {} afterwards.", format_duration(compiling),
      format_duration(std::max<Nanos>(jvm.compilations.time - compiling, 0)));
  found.advice =
      fmt::format("--from {} shows its steady state.", as_from_option(selected, warm_at));
  return found;
}

}  // namespace

void find_in_jvm_timelines(const RuleInput& input, std::vector<Finding>& findings) {
  for (const JvmActivity& jvm : summarize_jvms(input.selection)) {
    // A JVM can be stopped without having a sample.
    const std::vector<LongPause> pauses = explain_long_pauses(input.selection.profile, jvm);
    const auto late = late_thread(input, jvm, pauses);
    if (late) findings.push_back(*late);
    if (auto found = long_pauses(input, jvm, pauses)) {
      found->is_symptom = late && late->cost > found->cost / 2;
      findings.push_back(std::move(*found));
    }
    const auto selected =
        std::ranges::find(input.processes, jvm.process,
                          [](const SelectedProcess& each) { return each.statistics.process; });
    if (selected == input.processes.end()) continue;
    if (auto found = end_of_warm_up(*selected, jvm)) findings.push_back(std::move(*found));
  }
}

}  // namespace jvmbpf
