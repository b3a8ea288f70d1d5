#include "userspace/query/setup_changes.h"

#include <absl/strings/str_join.h>
#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <map>
#include <set>

#include "userspace/query/group.h"

namespace jvmbpf {
namespace {

// Of all the JVMs that have one name.
struct JvmSetup {
  std::set<std::string> versions;
  std::set<std::string> flags;
};

std::map<std::string, JvmSetup> jvms_by_name(const Selection& selection) {
  std::map<std::string, JvmSetup> jvms;
  for (const auto& group : group_by(selection, by_process(selection.profile))) {
    const Process& process = selection.profile.processes[raw(group.key)];
    if (!process.jvm) continue;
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

std::vector<std::string> setup_changes(const Selection& before, const Selection& after) {
  std::vector<std::string> changes;
  if (before.profile.is_folded() || after.profile.is_folded()) return changes;
  const auto source_of = [](const Profile& profile) {
    return profile.imported ? profile.imported->format : "a recording";
  };
  if (source_of(before.profile) != source_of(after.profile)) {
    changes.push_back(
        fmt::format("The input changed from {} to {}. Profilers differ in what they sample.",
                    source_of(before.profile), source_of(after.profile)));
  }
  if (before.profile.imported || after.profile.imported) return changes;
  const auto compare = [&](std::string_view what, const auto& was, const auto& is) {
    if (was != is) changes.push_back(fmt::format("{} changed from {} to {}.", what, was, is));
  };
  compare("The kernel", before.profile.info.kernel, after.profile.info.kernel);
  compare("The CPU model", before.profile.info.cpu_model, after.profile.info.cpu_model);
  compare("The number of CPUs", before.profile.info.cpus, after.profile.info.cpus);
  compare("The clock source", before.profile.info.clock_source, after.profile.info.clock_source);

  const auto old_jvms = jvms_by_name(before);
  const auto new_jvms = jvms_by_name(after);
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
