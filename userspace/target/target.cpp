#include "userspace/target/target.h"

#include <algorithm>

#include "userspace/system/procfs.h"
#include "userspace/target/process_lookup.h"

namespace jvmbpf {

Result<void> Target::find_processes(const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    TRY_VALUE(pids, processes_called(name));
    for (const Pid pid : pids) {
      if (std::ranges::find(named_, pid) == named_.end()) named_.push_back(pid);
    }
  }
  return {};
}

std::set<CgroupId> Target::container_cgroups() {
  std::set<CgroupId> cgroups;
  for (const std::string& directory : containers_.find(container_)) {
    if (const auto cgroup = mounts_.resolve(directory)) cgroups.insert(*cgroup);
  }
  return cgroups;
}

Result<void> Target::find_container(const std::string& spec) {
  constexpr std::size_t kNamesShown = 8;
  container_ = spec;
  mounts_ = CgroupMounts::read();
  cgroups_ = container_cgroups();
  if (!cgroups_.empty()) return {};
  std::set<std::string> names;
  for (const auto& [container, directory] : containers_.running()) {
    names.insert(container.pod.empty() ? container.name
                                       : container.pod_namespace + "/" + container.pod);
  }
  std::string hint = names.empty() ? "none is running, or jvmbpf is in a container that lacks the "
                                     "host's PID namespace"
                                   : "these are running:";
  std::size_t shown = 0;
  for (const std::string& name : names) {
    if (++shown <= kNamesShown) hint += " " + name;
  }
  if (shown > kNamesShown) hint += " and " + std::to_string(shown - kNamesShown) + " more";
  return Error{"no container " + spec}.with_hint(hint);
}

void Target::each_chunk(Nanos /*time*/, Batch& batch) {
  if (container_.empty()) return;
  std::set<CgroupId> current = container_cgroups();
  // Ids are not reused, so those of a stopped container do no harm until it is back.
  if (current.empty() || current == cgroups_) return;
  for (const CgroupId& cgroup : cgroups_) {
    if (!current.contains(cgroup)) filter_->remove_target_cgroup(cgroup.id);
  }
  cgroups_ = std::move(current);
  if (const auto followed = install(*filter_); !followed) {
    batch.notes.push_back("a restarted container is not sampled: " + followed.error().text());
  }
}

Result<Target> Target::find(const TargetOptions& options, const ChildCommand* command) {
  Target target;
  // The path may be one of the caller's cgroup namespace, or else of the machine's.
  std::optional<CgroupId> callers_cgroup;
  if (!options.cgroup.empty()) {
    if (const auto found = CgroupMounts::read().resolve(options.cgroup)) callers_cgroup = *found;
  }
  join_machines_cgroup_namespace();
  if (!options.processes.empty()) {
    target.kind_ = TARGET_PROCESSES;
    TRY(target.find_processes(options.processes));
  } else if (!options.container.empty()) {
    target.kind_ = TARGET_CGROUPS;
    TRY(target.find_container(options.container));
  } else if (!options.cgroup.empty()) {
    target.kind_ = TARGET_CGROUPS;
    target.mounts_ = CgroupMounts::read();
    TRY_VALUE(cgroup, callers_cgroup ? *callers_cgroup : target.mounts_.resolve(options.cgroup));
    target.cgroups_.insert(cgroup);
  } else if (!options.all && command != nullptr) {
    target.kind_ = TARGET_PROCESSES;
    target.follows_children_ = true;
  }
  if (command != nullptr) {
    target.command_ = command->pid();
    target.command_program_ = command->program();
  }
  for (const Pid pid : command != nullptr ? std::vector{command->pid()} : target.named_) {
    target.end_watch_.add(pid);
  }
  return target;
}

std::uint32_t Target::cgroup_hierarchy() const {
  return cgroups_.empty() ? 0 : cgroups_.begin()->hierarchy;
}

Result<void> Target::install(Sampler& sampler) {
  filter_ = &sampler;
  for (const CgroupId& cgroup : cgroups_) TRY(sampler.add_target_cgroup(cgroup.id));
  if (command_ && follows_children_) TRY(sampler.add_target_process(*command_));
  for (const Pid pid : named_) {
    const auto added = sampler.add_target_process(pid);
    // One of several may have ended since it was found.
    if (!added && named_.size() == 1) return added;
  }
  return {};
}

bool Target::in_target_cgroup(Pid pid) const {
  for (const CgroupMembership& member : read_memberships(pid)) {
    if (member.hierarchy != cgroup_hierarchy()) continue;
    const auto own = mounts_.directory_of(member.hierarchy, member.path);
    for (const std::string& directory : directory_and_ancestors(own.value_or(""))) {
      const auto cgroup = mounts_.identify(directory);
      if (cgroup && cgroups_.contains(*cgroup)) return true;
    }
  }
  return false;
}

bool Target::includes(Pid pid) const {
  if (kind_ == TARGET_PROCESSES)
    return filter_ != nullptr ? filter_->is_target_process(pid)
                              : std::ranges::count(named_, pid) != 0;
  return kind_ == TARGET_ALL || in_target_cgroup(pid);
}

std::vector<Pid> Target::current_processes() const {
  std::vector<Pid> pids = named_.empty() ? all_pids() : named_;
  std::erase_if(pids, [&](Pid pid) { return !includes(pid); });
  return pids;
}

}  // namespace jvmbpf
