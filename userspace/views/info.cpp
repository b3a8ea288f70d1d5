#include <fmt/chrono.h>

#include <nlohmann/json.hpp>

#include "base/units.h"
#include "userspace/profile/ranges.h"
#include "userspace/query/group.h"
#include "userspace/query/service.h"
#include "userspace/views/json_text.h"
#include "userspace/views/layout.h"
#include "userspace/views/summary.h"
#include "userspace/views/text_parts.h"

namespace jvmbpf {
namespace {

// Of every event together, counted.
Result<Selection> select_everything(const Profile& profile) {
  TRY_VALUE(first_event, select_samples(profile, {.count = true}));
  Selection everything = first_event.emptied();
  for (const Sample& sample : profile.samples) everything.add(&sample);
  return everything;
}

// By EventId, in each one's unit.
std::vector<Group<EventId>> event_totals(const Selection& everything) {
  std::vector<Group<EventId>> totals(everything.profile.events.size());
  for (const auto& group :
       group_by(everything.weighed(), [](const Sample& sample) { return sample.event; })) {
    totals[raw(group.key)] = group;
  }
  return totals;
}

// With the processes that have no sample at the end.
Statistics whole_statistics(const Selection& everything) {
  Statistics statistics = compute_statistics(everything);
  std::vector<bool> sampled(everything.profile.processes.size());
  for (const ProcessStatistics& each : statistics.processes) sampled[raw(each.process)] = true;
  // A directory's files reach beyond the range, and so may have processes that were not in it.
  std::vector<bool> ran(sampled.size(), everything.profile.origin != Origin::kWatchDirectory);
  for (const Gauge& gauge : everything.timeline->gauges) {
    if (gauge.process) ran[raw(*gauge.process)] = true;
  }
  for (std::uint32_t i = 0; i < sampled.size(); ++i) {
    if (ran[i] && !sampled[i]) statistics.processes.emplace_back().process = ProcessId{i};
  }
  return statistics;
}

// "START for 20 s", and " within 1h 05m" if there are gaps.
std::string when_recorded(const Profile& profile) {
  const std::vector<TimeRange> parts = recorded_parts(profile);
  const TimeRange span = parts.empty() ? TimeRange{} : TimeRange{parts[0].from, parts.back().to};
  const std::string length = format_duration(recorded_time(profile));
  const std::string with_gaps = format_duration(span.to - span.from);
  return fmt::format("{:%F %T %Z} for {}{}",
                     fmt::localtime((profile.info.start_unix_time + span.from) / kSecond), length,
                     with_gaps == length ? "" : " within " + with_gaps);
}

std::string recording_lines(const Profile& profile) {
  if (profile.is_folded()) return "Folded stacks, which say nothing of their origin.\n";
  const RecordingInfo& info = profile.info;
  if (profile.imported) {
    std::string text = "From " + profile.imported->format;
    if (info.start_unix_time > 0)
      text += ", recorded " + when_recorded(profile);
    else if (profile.duration > 0)
      text += ", recorded for " + format_duration(recorded_time(profile));
    return wrap("Imported  ", text);
  }
  return wrap("Recorded  ", fmt::format("{}, by jvmbpf {} (format {})", when_recorded(profile),
                                        info.jvmbpf_version, profile.format_version)) +
         wrap("Command   ", info.command_line) +
         wrap("Machine   ",
              fmt::format("{}, Linux {} on {}, {} ({}), {}, clock source {}", info.host,
                          info.kernel, info.architecture, counted(info.cpus, "CPU"), info.cpu_model,
                          format_size(info.memory_bytes), info.clock_source)) +
         wrap("Cost      ", fmt::format("{} of CPU time, {} of memory at most, {} of BPF maps",
                                        format_duration(profile.cost.cpu_time),
                                        format_size(profile.cost.peak_rss_bytes),
                                        format_size(profile.cost.bpf_map_bytes)));
}

std::string jvm_line(const JvmInfo& jvm) {
  std::string text = fmt::format("{} {}, mode {}, {}", jvm.vm_name, jvm.version, jvm.mode,
                                 jvm.agent ? "with the agent" : "no agent");
  if (jvm.audited > 0) {
    text +=
        fmt::format(", {} of {} agreed", format_count(jvm.agreed), counted(jvm.audited, "audit"));
  }
  return wrap("  JVM: ", text);
}

std::string top_java_line(const TopJavaFrames& top) {
  if (top.total() == 0) return "";
  return wrap("  Top Java frame: ", fmt::format("{} recorded by the JVM, {} inferred, {} unknown",
                                                format_percent(top.recorded, top.total()),
                                                format_percent(top.inferred, top.total()),
                                                format_percent(top.unknown, top.total())));
}

std::string program_lines(const Profile& profile, const Program& program) {
  const Quality& quality = program.quality;
  std::string text = program.label + ": " + counted(quality.samples, "sample");
  if (quality.samples > 0) {
    if (profile.knows_completeness())
      text += ", " + format_percent(quality.complete, quality.samples) + " complete";
    text += ", " + format_percent(quality.named, quality.samples) + " named";
  }
  std::string lines = wrap("", text);
  if (program.jvm && !profile.imported) {
    lines += jvm_line(*program.jvm) + top_java_line(quality.top_java);
  } else if (program.jvm && !program.jvm->version.empty()) {
    lines += wrap("  JVM: ", program.jvm->vm_name + " " + program.jvm->version);
  }
  for (const auto& [cgroup, time] : program.throttled) {
    lines += wrap("  Throttled: ", format_duration(time) + " in " + cgroup);
  }
  for (const auto& [reason, count] : quality.cut) {
    const std::string_view advice = cut_advice(reason, program.jvm);
    lines += wrap("  Cut: ", fmt::format("{} {}{}{}", format_count(count), reason,
                                         advice.empty() ? "" : ": ", advice));
  }
  for (const std::string& note : program.notes) lines += wrap("  Note: ", note);
  return lines;
}

nlohmann::ordered_json process_facts(const Process& process, const Quality& quality) {
  nlohmann::ordered_json json{{"pid", raw(process.pid)},      {"name", process.name},
                              {"cgroup", process.cgroup},     {"samples", quality.samples},
                              {"complete", quality.complete}, {"named", quality.named},
                              {"cut", quality.cut},           {"notes", process.notes}};
  json["service"] = service_of(process);
  if (!process.container.empty()) json["container"] = process.container;
  if (!process.pod.empty()) json["pod"] = process.pod;
  if (!process.pod_namespace.empty()) json["namespace"] = process.pod_namespace;
  if (const auto& jvm = process.jvm) {
    json["jvm"] = {{"version", jvm->version}, {"mode", jvm->mode},     {"agent", jvm->agent},
                   {"audited", jvm->audited}, {"agreed", jvm->agreed}, {"flags", jvm->flags}};
    json["jvm"]["top_frame"] = {{"recorded", quality.top_java.recorded},
                                {"inferred", quality.top_java.inferred},
                                {"unknown", quality.top_java.unknown}};
  }
  return json;
}

}  // namespace

void write_json_line(const nlohmann::ordered_json& json, Output& out) {
  out.print("{}\n", json.dump(-1, ' ', true, nlohmann::ordered_json::error_handler_t::replace));
}

Result<void> write_info(const Profile& profile, Output& out) {
  TRY_VALUE(everything, select_everything(profile));
  const Statistics statistics = whole_statistics(everything);
  out.write(recording_lines(profile));
  const auto totals = event_totals(everything);
  for (std::size_t i = 0; i < totals.size(); ++i) {
    const Event& event = profile.events[i];
    out.write(wrap("Event     ", fmt::format("{}: {} in {}", event.name,
                                             format_value(totals[i].value, event.unit),
                                             counted(totals[i].samples, "sample"))));
  }
  out.print("\n{}{}", quality_lines(profile, statistics.quality), unsampled_time_line(statistics));
  for (const std::string& note : profile.notes) out.write(wrap("Note: ", note));
  out.write("\n");
  if (profile.is_folded()) return {};
  for (const Program& each : list_programs(profile, statistics))
    out.write(program_lines(profile, each));
  return {};
}

Result<void> write_json_info(const Profile& profile, Output& out) {
  using Json = nlohmann::ordered_json;
  TRY_VALUE(everything, select_everything(profile));
  const Statistics statistics = whole_statistics(everything);
  Json events = Json::object();
  const auto totals = event_totals(everything);
  for (std::size_t i = 0; i < totals.size(); ++i) {
    events[profile.events[i].name] = {{"samples", totals[i].samples},
                                      {"total", totals[i].value},
                                      {"unit", profile.events[i].unit}};
  }
  Json processes = Json::array();
  for (const ProcessStatistics& each : statistics.processes) {
    processes.push_back(process_facts(profile.processes[raw(each.process)], each.quality));
  }
  write_json_line({{"format_version", profile.format_version},
                   {"imported", profile.imported ? profile.imported->format : ""},
                   {"knows_completeness", profile.knows_completeness()},
                   {"duration_s", to_seconds(recorded_time(profile))},
                   {"events", events},
                   {"samples", statistics.quality.samples},
                   {"complete", statistics.quality.complete},
                   {"named", statistics.quality.named},
                   {"cut", statistics.quality.cut},
                   {"lost", profile.lost},
                   {"idle_s", to_seconds(statistics.idle)},
                   {"stolen_s", to_seconds(statistics.stolen)},
                   {"throttled_s", to_seconds(statistics.throttled)},
                   {"outside_s", to_seconds(statistics.outside)},
                   {"notes", profile.notes},
                   {"processes", processes},
                   {"cost",
                    {{"cpu_s", to_seconds(profile.cost.cpu_time)},
                     {"peak_rss_bytes", profile.cost.peak_rss_bytes},
                     {"bpf_map_bytes", profile.cost.bpf_map_bytes}}}},
                  out);
  return {};
}

}  // namespace jvmbpf
