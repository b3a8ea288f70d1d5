#include "userspace/report/setup_changes.h"

#include <absl/strings/str_join.h>
#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <map>
#include <set>

namespace jvmbpf {
namespace {

// Of all the JVMs that have one name.
struct JvmSetup {
  std::set<std::string> versions;
  std::set<std::string> flags;
};

std::map<std::string, JvmSetup> jvms_by_name(const Profile& profile, const Selection& selection) {
  std::vector<bool> seen(profile.processes.size());
  std::map<std::string, JvmSetup> jvms;
  for (const Sample* sample : selection.samples) {
    const auto id = raw(profile.threads[raw(sample->thread)].process);
    const Process& process = profile.processes[id];
    if (seen[id] || !process.jvm) continue;
    seen[id] = true;
    jvms[process.name].versions.insert(process.jvm->version);
    jvms[process.name].flags.insert(process.jvm->flags.begin(), process.jvm->flags.end());
  }
  return jvms;
}

std::string flags_only_in(const JvmSetup& one, const JvmSetup& other) {
  std::vector<std::string> flags;
  std::ranges::set_difference(one.flags, other.flags, std::back_inserter(flags));
  return absl::StrJoin(flags, " ");
}

}  // namespace

std::vector<std::string> setup_changes(const Profile& before, const Selection& before_selection,
                                       const Profile& after, const Selection& after_selection) {
  std::vector<std::string> changes;
  if (before.format_version == 0 || after.format_version == 0) return changes;
  const auto compare = [&](std::string_view what, const auto& was, const auto& is) {
    if (was != is) changes.push_back(fmt::format("{} changed from {} to {}.", what, was, is));
  };
  compare("The kernel", before.info.kernel, after.info.kernel);
  compare("The CPU model", before.info.cpu_model, after.info.cpu_model);
  compare("The number of CPUs", before.info.cpus, after.info.cpus);
  compare("The clock source", before.info.clock_source, after.info.clock_source);

  const auto old_jvms = jvms_by_name(before, before_selection);
  const auto new_jvms = jvms_by_name(after, after_selection);
  // A jar's name often has its version in it, so a lone JVM is the same one under any name.
  const bool lone = old_jvms.size() == 1 && new_jvms.size() == 1;
  for (const auto& [name, is] : new_jvms) {
    const auto match = lone ? old_jvms.begin() : old_jvms.find(name);
    if (match == old_jvms.end()) continue;
    const JvmSetup& was = match->second;
    compare("The JVM of " + name, absl::StrJoin(was.versions, " and "),
            absl::StrJoin(is.versions, " and "));
    if (const std::string flags = flags_only_in(was, is); !flags.empty()) {
      changes.push_back(fmt::format("{} no longer runs with {}", name, flags));
    }
    if (const std::string flags = flags_only_in(is, was); !flags.empty()) {
      changes.push_back(fmt::format("{} now runs with {}", name, flags));
    }
  }
  return changes;
}

}  // namespace jvmbpf
