#pragma once

#include <set>
#include <vector>

#include "userspace/record/containers/container_index.h"
#include "userspace/record/kernel/sampler.h"
#include "userspace/record/options.h"
#include "userspace/record/target/cgroups.h"
#include "userspace/record/target/command.h"

namespace jvmbpf {

// What is profiled, found on this machine, and the processes whose end ends the recording.
class Target {
 public:
  // `command` is the prepared COMMAND, if there is one.
  static Result<Target> find(const TargetOptions& options, const ChildCommand* command);

  [[nodiscard]] target_kind kind() const { return kind_; }
  [[nodiscard]] bool follows_children() const { return follows_children_; }
  [[nodiscard]] std::uint32_t cgroup_hierarchy() const;
  // Those that are running already.
  [[nodiscard]] const std::vector<Pid>& named_processes() const { return named_; }

  Result<void> install(Sampler& sampler) const;
  // Moves the filter to the cgroups that --container means now.
  Result<void> follow_container(Sampler& sampler);

  // The COMMAND, whether or not it is the target.
  [[nodiscard]] std::optional<Pid> command() const { return command_; }
  [[nodiscard]] bool includes(Pid pid, const Sampler& sampler) const;
  // The processes in the target now. It looks at every process, so ask seldom.
  [[nodiscard]] std::vector<Pid> current_processes(const Sampler& sampler) const;

  // Sleeps until `deadline`, or until one of `wake_fds` is readable. True if the recording is to
  // end: `stop_fd` is readable, or the processes that it waits for have all ended.
  bool wait_for_end(Nanos deadline, int stop_fd, std::initializer_list<int> wake_fds);
  // Fails if the recording is to end before then.
  Result<void> wait_out_delay(Nanos delay, int stop_fd);

 private:
  Result<void> find_processes(const std::vector<std::string>& names);
  Result<void> find_container(const std::string& spec);
  std::set<CgroupId> container_cgroups();
  [[nodiscard]] bool in_target_cgroup(Pid pid) const;

  target_kind kind_ = TARGET_ALL;
  bool follows_children_ = false;
  std::vector<Pid> named_;
  std::optional<Pid> command_;
  std::set<CgroupId> cgroups_;
  std::string container_;
  ContainerIndex containers_;
  CgroupMounts mounts_;
  std::vector<Fd> end_handles_;
  bool waits_for_processes_ = false;
};

}  // namespace jvmbpf
