#pragma once

#include <set>
#include <vector>

#include "userspace/batch/collector.h"
#include "userspace/sources/sampler.h"
#include "userspace/system/cgroups.h"
#include "userspace/system/command.h"
#include "userspace/system/containers/container_index.h"
#include "userspace/system/end_watch.h"
#include "userspace/target/target_options.h"

namespace jvmbpf {

// What is profiled, found on this machine.
class Target final : public Collector {
 public:
  // `command` is the prepared COMMAND, if there is one.
  static Result<Target> find(const TargetOptions& options, const ChildCommand* command);

  [[nodiscard]] target_kind kind() const { return kind_; }
  [[nodiscard]] bool follows_children() const { return follows_children_; }
  [[nodiscard]] std::uint32_t cgroup_hierarchy() const;
  // Those that are running already.
  [[nodiscard]] const std::vector<Pid>& named_processes() const { return named_; }

  // Has the sampler, which must stay for as long as this is used, let only the target through.
  Result<void> install(Sampler& sampler);
  // Moves the filter to the cgroups that --container means now.
  void each_chunk(Nanos time, Batch& batch) override;

  // The COMMAND, whether or not it is the target.
  [[nodiscard]] std::optional<Pid> command() const { return command_; }
  [[nodiscard]] const std::string& command_program() const { return command_program_; }
  [[nodiscard]] bool includes(Pid pid) const;
  // The processes in the target now. It looks at every process, so ask seldom.
  [[nodiscard]] std::vector<Pid> current_processes() const;

  [[nodiscard]] EndWatch& end_watch() { return end_watch_; }

 private:
  Result<void> find_processes(const std::vector<std::string>& names);
  Result<void> find_container(const std::string& spec);
  std::set<CgroupId> container_cgroups();
  [[nodiscard]] bool in_target_cgroup(Pid pid) const;

  target_kind kind_ = TARGET_ALL;
  bool follows_children_ = false;
  std::vector<Pid> named_;
  std::optional<Pid> command_;
  std::string command_program_;
  Sampler* filter_ = nullptr;
  std::set<CgroupId> cgroups_;
  std::string container_;
  ContainerIndex containers_;
  CgroupMounts mounts_;
  EndWatch end_watch_;
};

}  // namespace jvmbpf
