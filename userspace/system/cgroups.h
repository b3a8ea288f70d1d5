#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "base/types.h"

namespace jvmbpf {

// One line of /proc/PID/cgroup.
struct CgroupMembership {
  std::uint32_t hierarchy = 0;  // 0 is v2.
  std::string controllers;      // "cpu,cpuacct" or "name=systemd"; empty in v2.
  std::string path;
};

std::vector<CgroupMembership> parse_memberships(std::string_view text);
std::vector<CgroupMembership> read_memberships(Pid pid);

// The path that says most about a process: the first that isn't the root, trying the `preferred`
// hierarchy, v2, v1's cpu and systemd, and then the others.
std::string cgroup_label(const std::vector<CgroupMembership>& memberships, std::uint32_t preferred);

// `directory` and each one above it, but for "/". None if it is empty.
std::vector<std::string> directory_and_ancestors(std::string directory);

// As the kernel side knows a cgroup.
struct CgroupId {
  std::uint32_t hierarchy = 0;
  std::uint64_t id = 0;
  auto operator<=>(const CgroupId&) const = default;
};

// Where the cgroup hierarchies are mounted.
class CgroupMounts {
 public:
  struct Mount {
    std::uint32_t hierarchy = 0;
    std::string controllers;
    std::string root;  // The cgroup that the mount point shows.
    std::string point;
  };

  static CgroupMounts read();
  static CgroupMounts parse(std::string_view mountinfo, const std::vector<CgroupMembership>& own);

  // The argument of --cgroup: a directory under a mount, or a path as /proc/PID/cgroup shows it.
  [[nodiscard]] Result<CgroupId> resolve(const std::string& path) const;
  [[nodiscard]] std::optional<std::string> directory_of(std::uint32_t hierarchy,
                                                        std::string_view path) const;
  // The directory with a controller's files for a process, in v1 if it is bound there.
  [[nodiscard]] std::optional<std::string> controller_directory(
      std::string_view controller, const std::vector<CgroupMembership>& memberships) const;
  [[nodiscard]] std::optional<CgroupId> identify(const std::string& directory) const;

 private:
  std::vector<Mount> mounts_;
};

// In a container, others' cgroups are outside our namespace, and can't be read. This takes the
// calling thread, and those that it starts, to that of process 1, if it may.
void join_machines_cgroup_namespace();

}  // namespace jvmbpf
