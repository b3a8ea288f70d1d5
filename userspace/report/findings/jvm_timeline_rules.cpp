// What a JVM's own timeline shows: long stops, and the end of its warm-up.

#include <fmt/core.h>

#include <algorithm>

#include "base/units.h"
#include "userspace/profile/jvm_timeline.h"
#include "userspace/report/findings/inquiry.h"
#include "userspace/report/jvm_activity.h"
#include "userspace/report/text_parts.h"
#include "userspace/report/time_sum.h"

namespace jvmbpf {
namespace {

std::optional<Finding> long_pauses(const Suspect& suspect, const JvmActivity& jvm) {
  constexpr double kPausedShare = 0.05;
  constexpr Nanos kLongStop = 200 * kMillisecond;
  const Nanos duration = suspect.selection.duration;
  const Span* stop = jvm.safepoints.longest();
  const bool has_long_stop = stop != nullptr && stop->duration >= kLongStop;
  const double share = ratio(jvm.pauses.time, duration);
  if (!has_long_stop && (duration < kSecond || share < kPausedShare)) return std::nullopt;
  Finding found = suspect.finding("pauses", "", 0);
  found.title = process_label(suspect.process) + " is often or long stopped by its JVM";
  found.evidence = fmt::format("{} took {} in {}.", counted(jvm.pauses.count, "GC pause"),
                               format_duration(jvm.pauses.time), format_duration(duration));
  if (stop != nullptr) {
    found.evidence += fmt::format(" The longest stop was {}, for {} at {}.", stop->name,
                                  format_duration(stop->duration), format_duration(stop->start));
  }
  found.advice = "-e alloc shows what fills the heap, and -e ttsp what delays a stop.";
  found.share = std::min(std::max(share, ratio(jvm.safepoints.time, duration)), 1.0);
  return found;
}

// Of a `watch` directory only a part is loaded, so seconds from its start would mislead.
std::string as_from_option(const Suspect& suspect, Nanos time) {
  if (suspect.process.key == 0) return fmt::format("{:.1f}", to_seconds(time));
  return format_local_time(suspect.profile.info.start_unix_time + time + kSecond - 1);
}

std::optional<Finding> end_of_warm_up(const Suspect& suspect, const JvmActivity& jvm) {
  constexpr Nanos kBusyCompiling = 50 * kMillisecond;  // In a reading, which is about a second.
  constexpr Nanos kShortestCalm = 2 * kSecond;
  constexpr std::ptrdiff_t kFewestLaterSamples = 50;  // A JVM with no work compiles nothing either.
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
  if (compiling == 0 || std::ranges::count_if(suspect.samples, is_calm) < kFewestLaterSamples) {
    return std::nullopt;
  }
  Finding found = suspect.finding("warm-up", "", 0);
  found.title = fmt::format("{} had warmed up at {}", process_label(suspect.process),
                            format_duration(warm_at));
  found.evidence = fmt::format(
      "It compiled for {} until then, and for {} afterwards.", format_duration(compiling),
      format_duration(std::max<Nanos>(jvm.compilations.time - compiling, 0)));
  found.advice = fmt::format("--from {} shows its steady state.", as_from_option(suspect, warm_at));
  return found;
}

}  // namespace

// The timeline belongs to no event, so its findings go with the first.
void find_in_jvm_timelines(const Inquiry& inquiry, std::vector<Finding>& findings) {
  if (inquiry.selection.event != EventId{}) return;
  for (const JvmActivity& jvm : summarize_jvms(inquiry.profile, inquiry.selection)) {
    const auto suspect = std::ranges::find(
        inquiry.suspects, jvm.process, [](const Suspect& each) { return each.statistics.process; });
    if (suspect == inquiry.suspects.end()) continue;
    for (const auto rule : {long_pauses, end_of_warm_up}) {
      if (auto found = rule(*suspect, jvm)) findings.push_back(std::move(*found));
    }
  }
}

}  // namespace jvmbpf
