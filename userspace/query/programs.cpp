#include "userspace/query/programs.h"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "base/units.h"

namespace jvmbpf {
namespace {

// A few processes of one kind keep their pids, and so does one with a large share.
constexpr std::size_t kMostListedApart = 3;
constexpr double kShareListedApart = 0.10;

using ProcessKind = std::tuple<std::string, std::string, std::string, std::string, bool>;

ProcessKind kind_of(const Process& process) {
  if (!process.jvm) return {process.name, process.container, "", "", false};
  const JvmInfo& jvm = *process.jvm;
  return {process.name, process.container, jvm.version, jvm.mode, jvm.agent};
}

std::string label_with(const Process& process, const std::string& which) {
  return fmt::format("{} ({}{})", process.name, which,
                     process.container.empty() ? "" : " in " + process.container);
}

void add_to_program(Program& program, const Process& process, const ProcessStatistics& each) {
  program.total += each.total;
  program.quality.samples += each.quality.samples;
  program.quality.complete += each.quality.complete;
  program.quality.named += each.quality.named;
  program.quality.top_java.recorded += each.quality.top_java.recorded;
  program.quality.top_java.inferred += each.quality.top_java.inferred;
  program.quality.top_java.unknown += each.quality.top_java.unknown;
  for (const auto& [reason, count] : each.quality.cut) program.quality.cut[reason] += count;
  if (each.throttled > 0) program.throttled[process.cgroup] = each.throttled;
  if (program.jvm && process.jvm) {
    program.jvm->audited += process.jvm->audited;
    program.jvm->agreed += process.jvm->agreed;
  } else {
    program.jvm = process.jvm;
  }
  for (const std::string& note : process.notes) {
    if (std::ranges::count(program.notes, note) == 0) program.notes.push_back(note);
  }
}

}  // namespace

std::string process_label(const Process& process) {
  if (process.pid == Pid{}) return process.name;
  return label_with(process, std::to_string(raw(process.pid)));
}

std::vector<Program> list_programs(const Profile& profile, const Statistics& statistics) {
  struct Alike {
    std::size_t processes = 0;
    std::size_t merged = 0;
    std::size_t row = 0;
  };
  std::map<ProcessKind, Alike> kinds;
  std::uint64_t total = 0;
  for (const ProcessStatistics& each : statistics.processes) {
    ++kinds[kind_of(profile.processes[raw(each.process)])].processes;
    total += each.total;
  }
  std::vector<Program> programs;
  for (const ProcessStatistics& each : statistics.processes) {
    const Process& process = profile.processes[raw(each.process)];
    Alike& alike = kinds[kind_of(process)];
    const bool merges =
        alike.processes > kMostListedApart && ratio(each.total, total) < kShareListedApart;
    if (merges && ++alike.merged > 1) {
      programs[alike.row].label = label_with(process, format_count(alike.merged) + " processes");
      add_to_program(programs[alike.row], process, each);
      continue;
    }
    if (merges) alike.row = programs.size();
    programs.push_back({.label = process_label(process)});
    add_to_program(programs.back(), process, each);
  }
  std::ranges::stable_sort(programs, std::greater{}, &Program::total);
  return programs;
}

}  // namespace jvmbpf
