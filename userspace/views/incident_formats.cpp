#include "userspace/views/incident_formats.h"

#include <absl/time/time.h>
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "base/units.h"
#include "userspace/query/incidents.h"

namespace jvmbpf {
namespace {

// With its offset in the hour that the clocks repeat.
std::string unambiguous_time(const Selection& selection, Nanos time) {
  const Nanos unix_time = selection.profile.info.start_unix_time + time;
  const absl::Time moment = absl::FromUnixNanos(unix_time);
  const absl::TimeZone zone = absl::LocalTimeZone();
  const bool is_unique = zone.At(zone.At(moment).cs).kind == absl::TimeZone::TimeInfo::UNIQUE;
  return format_local_time(unix_time) + (is_unique ? "" : absl::FormatTime("%Ez", moment, zone));
}

std::string pasteable(const std::string& word) {
  return word.find_first_of(" \t\n!\"#$&'()*;<>?[\\]`{|}~") == std::string::npos
             ? word
             : shell_quoted(word);
}

// With the options that chose the samples.
std::string diff_command_for(const Incident& incident, const Selection& selection) {
  const Profile& profile = selection.profile;
  const View& view = selection.view;
  std::string command = "jvmbpf diff";
  for (const TimeRange& range : {incident.baseline, incident.time}) {
    command += " " + pasteable(fmt::format(
                         "{}{}@{}..{}", profile.watch_directory.starts_with('-') ? "./" : "",
                         profile.watch_directory, unambiguous_time(selection, range.from),
                         unambiguous_time(selection, range.to)));
  }
  const auto add = [&](std::string_view option, const std::string& value) {
    command += fmt::format(" {} {}", option, pasteable(value));
  };
  if (profile.events.size() > 1) add("-e", selection.event().name);
  if (profile.event_of(Quantity::kRequestTime)) add("--per", "second");
  for (const KeyFilter& each : view.where) add("--where", each.key.name() + "=" + each.pattern);
  for (const std::string& each : view.include) add("--include", each);
  for (const std::string& each : view.exclude) add("--exclude", each);
  for (const std::string& each : view.focus) add("--focus", each);
  for (const std::string& each : view.hide) add("--hide", each);
  if (view.only != KeptFrames::kAll)
    add("--only", view.only == KeptFrames::kJava ? "java" : "mine");
  for (const std::string& each : view.mine) add("--mine", each);
  if (!view.during.empty()) add("--during", view.during);
  if (view.slower_than > 0) add("--slower-than", fmt::format("{}ns", view.slower_than));
  if (view.follow) command += " --follow";
  if (view.no_idle) command += " --no-idle";
  if (view.count) command += " --count";
  return command;
}

std::string growth_text(const Incident::Growth& growth, const Selection& selection) {
  const bool is_time = selection.unit == "ns";
  const auto text_of = [&](double rate) {
    if (is_time) return fmt::format("{:.{}f}", rate, growth.during < 1 ? 3 : 2);
    if (selection.unit == "count" && rate * kSecond < 100) {
      return fmt::format("{:.1f}", rate * kSecond);
    }
    return format_value(static_cast<std::uint64_t>(std::min(rate * kSecond, 1e19)), selection.unit);
  };
  return printable(fmt::format("{}: from {} to {} {}",
                               growth.function.empty() ? "all of " + growth.process
                                                       : growth.function + " in " + growth.process,
                               text_of(growth.usual), text_of(growth.during),
                               is_time ? busy_unit(selection.event()) : "a second"));
}

}  // namespace

std::string incidents_text(const Selection& selection) {
  constexpr std::size_t kShown = 8;
  constexpr std::size_t kShownOfEach = 3;
  std::vector<Incident> incidents = find_incidents(selection);
  if (incidents.empty()) return "";
  const std::size_t found = incidents.size();
  std::ranges::stable_sort(incidents, std::greater{}, &Incident::excess);
  incidents.resize(std::min(found, kShown));
  std::ranges::stable_sort(incidents, {}, [](const Incident& each) { return each.time.from; });
  std::string text = "When something grew\n";
  for (const Incident& incident : incidents) {
    text += fmt::format("  {}, {} {}\n", unambiguous_time(selection, incident.time.from),
                        incident.goes_on ? "and still after" : "for",
                        format_duration(incident.time.to - incident.time.from));
    for (const auto& growth :
         std::span{incident.grew}.first(std::min(incident.grew.size(), kShownOfEach))) {
      text += "    " + growth_text(growth, selection) + "\n";
    }
    text += "    " + printable(diff_command_for(incident, selection)) + "\n";
  }
  if (found > kShown) text += fmt::format("  and {} smaller, in -f json\n", found - kShown);
  return text + "\n";
}

nlohmann::ordered_json incidents_json(const Selection& selection) {
  const Nanos start = selection.profile.info.start_unix_time;
  auto list = nlohmann::ordered_json::array();
  for (const Incident& incident : find_incidents(selection)) {
    auto grew = nlohmann::ordered_json::array();
    for (const Incident::Growth& growth : incident.grew) {
      grew.push_back({{"process", growth.process},
                      {"function",
                       growth.function.empty() ? nullptr : nlohmann::ordered_json(growth.function)},
                      {"usual_per_s", growth.usual * kSecond},
                      {"during_per_s", growth.during * kSecond}});
    }
    list.push_back({{"from_unix_s", to_seconds(start + incident.time.from)},
                    {"to_unix_s", to_seconds(start + incident.time.to)},
                    {"goes_on", incident.goes_on},
                    {"excess", std::round(incident.excess)},
                    {"grew", std::move(grew)},
                    {"command", diff_command_for(incident, selection)}});
  }
  return list;
}

}  // namespace jvmbpf
