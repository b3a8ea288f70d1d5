#include "userspace/record/target/target.h"

#include <absl/strings/numbers.h>
#include <poll.h>

#include <algorithm>

#include "base/clock.h"
#include "base/file.h"
#include "userspace/record/jvm/java_command.h"
#include "userspace/record/process/procfs.h"

namespace jvmbpf {
namespace {

bool has_name(Pid pid, const std::string& name) {
  if (read_program_name(pid) == name) return true;
  const std::vector<std::string> words = read_command_line(pid);
  if (words.empty()) return false;
  if (base_name(words.front()) == name) return true;
  // A class can be given without its package.
  const auto main = main_class_or_jar(pid);
  return main && (*main == name || (main->ends_with("." + name) && !main->ends_with(".jar")));
}

Result<std::vector<Pid>> processes_called(const std::string& name) {
  if (std::uint32_t id = 0; absl::SimpleAtoi(name, &id)) {
    const auto status = read_file(proc_path(Pid{id}, "status"));
    const auto process = status ? number_after(*status, "Tgid:") : std::nullopt;
    if (process) return std::vector{static_cast<Pid>(*process)};
    return Error{"no process has the id " + name}.with_hint("find it with ps, or give its name");
  }
  std::vector<Pid> pids = all_pids();
  std::erase_if(
      pids, [&](Pid pid) { return pid == static_cast<Pid>(::getpid()) || !has_name(pid, name); });
  if (!pids.empty()) return pids;
  return Error{"no process is called " + name}.with_hint(
      "give a process id, a program's name, a main class or a jar");
}

}  // namespace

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

Result<void> Target::follow_container(Sampler& sampler) {
  if (container_.empty()) return {};
  std::set<CgroupId> current = container_cgroups();
  // Ids are not reused, so those of a stopped container do no harm until it is back.
  if (current.empty() || current == cgroups_) return {};
  for (const CgroupId& cgroup : cgroups_) {
    if (!current.contains(cgroup)) sampler.remove_target_cgroup(cgroup.id);
  }
  cgroups_ = std::move(current);
  return install(sampler);
}

Result<Target> Target::find(const TargetOptions& options, const ChildCommand* command) {
  Target target;
  if (!options.processes.empty()) {
    target.kind_ = TARGET_PROCESSES;
    TRY(target.find_processes(options.processes));
  } else if (!options.container.empty()) {
    target.kind_ = TARGET_CGROUPS;
    TRY(target.find_container(options.container));
  } else if (!options.cgroup.empty()) {
    target.kind_ = TARGET_CGROUPS;
    target.mounts_ = CgroupMounts::read();
    TRY_VALUE(cgroup, target.mounts_.resolve(options.cgroup));
    target.cgroups_.insert(cgroup);
  } else if (!options.all && command != nullptr) {
    target.kind_ = TARGET_PROCESSES;
    target.follows_children_ = true;
  }
  if (command != nullptr) target.command_ = command->pid();
  for (const Pid pid : command != nullptr ? std::vector{command->pid()} : target.named_) {
    target.waits_for_processes_ = true;
    if (auto handle = open_pidfd(pid)) target.end_handles_.push_back(std::move(*handle));
  }
  return target;
}

std::uint32_t Target::cgroup_hierarchy() const {
  return cgroups_.empty() ? 0 : cgroups_.begin()->hierarchy;
}

Result<void> Target::install(Sampler& sampler) const {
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
    for (auto directory = mounts_.directory_of(member.hierarchy, member.path).value_or("");
         directory.find('/') != std::string::npos; directory.resize(directory.rfind('/'))) {
      const auto cgroup = mounts_.identify(directory);
      if (cgroup && cgroups_.contains(*cgroup)) return true;
    }
  }
  return false;
}

bool Target::includes(Pid pid, const Sampler& sampler) const {
  if (kind_ == TARGET_PROCESSES) return sampler.is_target_process(pid);
  return kind_ == TARGET_ALL || in_target_cgroup(pid);
}

std::vector<Pid> Target::current_processes(const Sampler& sampler) const {
  std::vector<Pid> pids = named_.empty() ? all_pids() : named_;
  std::erase_if(pids, [&](Pid pid) { return !includes(pid, sampler); });
  return pids;
}

bool Target::wait_for_end(Nanos deadline, int stop_fd, std::initializer_list<int> wake_fds) {
  std::vector<pollfd> events;
  events.reserve(end_handles_.size() + wake_fds.size() + 1);
  for (const Fd& handle : end_handles_) events.push_back({handle.get(), POLLIN, 0});
  for (const int fd : wake_fds) events.push_back({fd, POLLIN, 0});
  events.push_back({stop_fd, POLLIN, 0});
  const Nanos left = std::max<Nanos>(deadline - now(), 0);
  const timespec timeout{left / kSecond, left % kSecond};
  ::ppoll(events.data(), events.size(), &timeout, nullptr);
  for (std::size_t i = 0; i < end_handles_.size(); ++i) {
    if (events[i].revents != 0) end_handles_[i] = Fd{};
  }
  std::erase_if(end_handles_, [](const Fd& handle) { return !handle; });
  return events.back().revents != 0 || (waits_for_processes_ && end_handles_.empty());
}

Result<void> Target::wait_out_delay(Nanos delay, int stop_fd) {
  for (const Nanos begin = now() + delay; now() < begin;) {
    if (wait_for_end(begin, stop_fd, {})) {
      return Error{"it ended before --delay had passed, so nothing was recorded"}.with_hint(
          "use a shorter delay");
    }
  }
  return {};
}

}  // namespace jvmbpf
