#include "userspace/views/jvm_activity_formats.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/units.h"
#include "userspace/query/jvm_activity.h"
#include "userspace/query/pause_causes.h"
#include "userspace/query/time_range.h"
#include "userspace/views/layout.h"
#include "userspace/views/text_parts.h"

namespace jvmbpf {
namespace {

std::string totals_text(const JvmEvents& events) {
  std::string text =
      fmt::format("{}, {} in all", format_count(events.count), format_duration(events.time));
  if (events.listed.size() < events.count) {
    text += fmt::format("; {} listed", format_count(events.listed.size()));
  }
  return text;
}

std::string stops_line(const Profile& profile, std::string_view heading, const JvmEvents& events) {
  if (events.count == 0) return "";
  const Span* longest = events.longest();
  return wrap(heading,
              totals_text(events) +
                  (longest == nullptr ? "" : ". Longest: " + describe_pause(profile, *longest)));
}

std::string long_pause_lines(const Selection& selection, const JvmActivity& jvm) {
  constexpr std::size_t kShown = 3;
  const Profile& profile = selection.profile;
  const OwnCode own{profile, selection.view.mine};
  const std::vector<LongPause> pauses = explain_long_pauses(profile, jvm);
  std::string lines;
  for (const LongPause& pause : std::span{pauses}.first(std::min(pauses.size(), kShown))) {
    lines += wrap("  Long: ", describe_pause(profile, *pause.stop) + ": " +
                                  describe_causes(profile, pause, own));
  }
  return lines;
}

nlohmann::ordered_json long_pauses_json(const Profile& profile, const JvmActivity& jvm) {
  auto list = nlohmann::ordered_json::array();
  for (const LongPause& pause : explain_long_pauses(profile, jvm)) {
    nlohmann::ordered_json entry{{"name", pause.stop->name},
                                 {"start_s", to_seconds(pause.stop->start)},
                                 {"duration_s", to_seconds(pause.stop->duration)}};
    for (std::uint8_t cause = 0; cause < kPauseCauses; ++cause)
      entry["causes_s"][pause_cause_key(PauseCause{cause})] = to_seconds(pause.times.at(cause));
    if (pause.late != nullptr) {
      entry["late_thread"] = profile.threads[raw(pause.late->thread)].name;
      for (const FrameId frame : profile.frames_of(pause.late->stack))
        entry["late_stack"].push_back(profile.frames[frame].name);
    }
    list.push_back(std::move(entry));
  }
  return list;
}

std::string compiler_lines(const JvmActivity& jvm) {
  std::map<std::string_view, std::uint64_t> tiers;
  for (const Span* span : jvm.compilations.listed) ++tiers[span->detail("tier")];
  std::string text = totals_text(jvm.compilations);
  const char* separator = ": ";
  for (const auto& [tier, count] : tiers) {
    text += fmt::format("{}{} at tier {}", std::exchange(separator, ", "), count, tier);
  }
  std::string lines = jvm.compilations.count == 0 ? "" : wrap("  Compilations: ", text);
  if (jvm.deoptimizations.count != 0) {
    lines += wrap("  Deoptimisations: ", "at least " + format_count(jvm.deoptimizations.count));
  }
  if (jvm.classes_loaded + jvm.classes_unloaded != 0) {
    lines +=
        wrap("  Classes: ", fmt::format("{} loaded, {} unloaded", format_count(jvm.classes_loaded),
                                        format_count(jvm.classes_unloaded)));
  }
  return lines;
}

std::string history_line(const Profile& profile, const CompileHistory& history) {
  constexpr std::size_t kLastSteps = 6;
  if (history.steps.size() < 2) return "";
  const std::size_t first = history.steps.size() - std::min(history.steps.size(), kLastSteps);
  std::string text = fmt::format("{}: {}", history.method, first == 0 ? "" : "..., ");
  for (std::size_t i = first; i < history.steps.size(); ++i) {
    text += fmt::format("{}{} at {}", i == first ? "" : ", ", history.steps[i].what,
                        format_moment(profile, history.steps[i].time));
  }
  return wrap("  Hot: ", text);
}

nlohmann::ordered_json jvm_events_json(const Profile& profile, const JvmEvents& events) {
  auto listed = nlohmann::ordered_json::array();
  for (const Span* span : events.listed) {
    listed.push_back({{"name", span->name},
                      {"start_s", to_seconds(span->start)},
                      {"duration_s", to_seconds(span->duration)},
                      {"details", span->details}});
    if (profile.origin == Origin::kWatchDirectory)
      listed.back()["start"] = format_moment(profile, span->start);
  }
  return {{"count", events.count}, {"time_s", to_seconds(events.time)}, {"listed", listed}};
}

}  // namespace

std::string jvm_activity_text(const Selection& selection) {
  const Profile& profile = selection.profile;
  constexpr std::size_t kJvms = 3, kMethods = 3;
  const std::vector<JvmActivity> jvms = summarize_jvms(selection);
  std::string text;
  for (const JvmActivity& jvm : std::span{jvms}.first(std::min(jvms.size(), kJvms))) {
    std::string heading = "JVM " + process_label(profile.processes[raw(jvm.process)]);
    if (jvm.settings != nullptr) {
      heading += fmt::format(": {} collector, heap of at most {}", jvm.settings->name,
                             format_size(jvm.settings->number("MaxHeapSize")));
    }
    text += wrap("", heading) + stops_line(profile, "  GC pauses: ", jvm.pauses) +
            stops_line(profile, "  Safepoints: ", jvm.safepoints) +
            long_pause_lines(selection, jvm) + compiler_lines(jvm);
    for (const auto& each : compile_histories(selection, jvm, kMethods)) {
      text += history_line(profile, each);
    }
  }
  return text + rest_line(jvms.size(), kJvms);
}

nlohmann::ordered_json jvm_activity_json(const Selection& selection) {
  const Profile& profile = selection.profile;
  constexpr std::size_t kMethods = 20;
  auto list = nlohmann::ordered_json::array();
  for (const JvmActivity& jvm : summarize_jvms(selection)) {
    auto methods = nlohmann::ordered_json::object();
    for (const auto& [method, steps] : compile_histories(selection, jvm, kMethods)) {
      for (const auto& [time, what] : steps) {
        methods[std::string{method}].push_back({{"time_s", to_seconds(time)}, {"what", what}});
      }
    }
    const Span settings = jvm.settings != nullptr ? *jvm.settings : Span{};
    list.push_back({{"pid", raw(profile.processes[raw(jvm.process)].pid)},
                    {"collector", settings.name},
                    {"settings", settings.details},
                    {"gc_pauses", jvm_events_json(profile, jvm.pauses)},
                    {"safepoints", jvm_events_json(profile, jvm.safepoints)},
                    {"long_pauses", long_pauses_json(profile, jvm)},
                    {"compilations", jvm_events_json(profile, jvm.compilations)},
                    {"deoptimizations", jvm_events_json(profile, jvm.deoptimizations)},
                    {"classes_loaded", jvm.classes_loaded},
                    {"classes_unloaded", jvm.classes_unloaded},
                    {"hot_methods", methods}});
  }
  return list;
}

}  // namespace jvmbpf
