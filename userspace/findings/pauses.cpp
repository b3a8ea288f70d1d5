// What a JVM's own timeline shows: long stops, and the end of its warm-up.

#include <fmt/core.h>

#include <algorithm>

#include "base/units.h"
#include "userspace/findings/heaviest.h"
#include "userspace/findings/jvm_rule.h"
#include "userspace/profile/jvm_timeline.h"
#include "userspace/profile/time_sum.h"
#include "userspace/query/jvm_activity.h"
#include "userspace/query/pause_causes.h"
#include "userspace/query/programs.h"
#include "userspace/query/time_range.h"

namespace jvmbpf {
namespace {

constexpr double kPausedShare = 0.05;
constexpr Nanos kLongStop = 200 * kMillisecond;

std::optional<Finding> late_thread(const WatchedJvm& watched, std::span<const LongPause> pauses) {
  const RuleInput& input = watched.input;
  const Profile& profile = input.selection.profile;
  Nanos late = 0, longest = 0;
  StackWeights stacks;
  SpanTotal stops;
  std::map<std::string, Nanos> pools;
  for (const LongPause& pause : pauses) {
    const Nanos time = pause.time_of(PauseCause::kLateThread);
    if (time < pause.stop->duration / 2) continue;
    stops.add(pause.stop);
    add_time(late, time);
    longest = std::max(longest, time);
    if (pause.late == nullptr) continue;
    stacks[pause.late->stack] += static_cast<double>(time);
    add_time(pools[key_value(profile, *pause.late, GroupKey::kPool)], time);
  }
  if (longest < kLongStop &&
      (input.selection.duration < kSecond || ratio(late, input.selection.duration) < kPausedShare))
    return std::nullopt;
  const Process& process = watched.process;
  Finding found{.rule = "late-thread",
                .share = std::min(ratio(late, input.selection.duration), 1.0),
                .cost = watched.cost_of_stops(late),
                .pid = process.pid};
  found.title = process_label(process) + " stands still while one thread is late for a safepoint";
  found.evidence = fmt::format("{} waited for {} in {}, and the longest for {}.",
                               counted(stops.count, "safepoint"), format_duration(late),
                               format_duration(input.selection.duration), format_duration(longest));
  found.advice = "-e ttsp or -e wall shows where it is.";
  // Whatever the stops were for, it was the wait that made them long.
  found.explains = {"pauses", "thread-dumps", "heap-dumps", "biased-locking", "redefinition"};
  stops.point_at(found);
  if (pools.empty()) return found;
  const FoundCode code = input.main_code(stacks);
  found.site = code.site;
  found.evidence +=
      fmt::format(" The late one was {}, in {}.", heaviest_of(pools).first, code.text);
  found.advice =
      "Split the loop or the copy, or for a counted loop use -XX:+UseCountedLoopSafepoints.";
  found.event =
      profile.events[raw(std::ranges::find_if(pauses, &LongPause::late)->late->event)].name;
  found.frame_pattern = literal_pattern(code.method);
  return found;
}

std::optional<Finding> long_pauses(const WatchedJvm& watched, std::span<const LongPause> pauses) {
  const RuleInput& input = watched.input;
  const JvmActivity& jvm = watched.activity;
  const Selection& selection = input.selection;
  const Nanos duration = selection.duration;
  const Span* stop = jvm.safepoints.longest();
  const bool has_long_stop = stop != nullptr && stop->duration >= kLongStop;
  const double share = ratio(jvm.pauses.time, duration);
  if (!has_long_stop && (duration < kSecond || share < kPausedShare)) return std::nullopt;
  const Process& process = watched.process;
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
  found.cost = watched.cost_of_stops(std::max(jvm.pauses.time, jvm.safepoints.time));
  watched.add_allocator(found);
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
  // One busy second in a steady trickle is no warm-up.
  const Nanos afterwards = std::max<Nanos>(jvm.compilations.time - compiling, 0);
  const Selection& range = selected.own;
  if (ratio(compiling, std::max(warm_at - range.from, kSecond)) <
      3 * ratio(afterwards, range.to - warm_at))
    return std::nullopt;
  Finding found = selected.finding("warm-up", "", 0);
  found.is_symptom = true;
  found.span_kind = kSpanCompilation;
  found.title = fmt::format("{} had warmed up at {}", process_label(selected.process),
                            format_moment(selected.own.profile, warm_at));
  found.evidence = fmt::format("It compiled for {} until then, and for {} afterwards.",
                               format_duration(compiling), format_duration(afterwards));
  found.advice =
      fmt::format("--from {} shows its steady state.", as_from_option(selected, warm_at));
  return found;
}

}  // namespace

void find_long_stops(const WatchedJvm& jvm, std::vector<Finding>& findings) {
  const auto pauses = explain_long_pauses(jvm.input.selection.profile, jvm.activity);
  if (auto found = late_thread(jvm, pauses)) findings.push_back(std::move(*found));
  if (auto found = long_pauses(jvm, pauses)) findings.push_back(std::move(*found));
}

void find_end_of_warm_up(const WatchedJvm& jvm, std::vector<Finding>& findings) {
  for (const SelectedProcess& selected : jvm.input.processes) {
    if (selected.statistics.process != jvm.activity.process) continue;
    if (auto found = end_of_warm_up(selected, jvm.activity)) findings.push_back(std::move(*found));
  }
}

}  // namespace jvmbpf
