#include "userspace/system/cgroups.h"

#include <absl/strings/escaping.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <sched.h>
#include <sys/stat.h>

#include <algorithm>

#include "base/file.h"

namespace jvmbpf {
namespace {

bool lists_controller(std::string_view list, std::string_view controller) {
  return ("," + std::string{list} + ",").find("," + std::string{controller} + ",") !=
         std::string::npos;
}

// The order in which a path is tried.
int hierarchy_rank(std::string_view controllers) {
  if (controllers.empty()) return 0;
  if (lists_controller(controllers, "cpu")) return 1;
  return lists_controller(controllers, "name=systemd") ? 2 : 3;
}

// mountinfo writes a space as \040.
std::string unescape_mount_path(const std::string& field) {
  std::string path;
  return absl::CUnescape(field, &path) ? path : field;
}

}  // namespace

std::vector<CgroupMembership> parse_memberships(std::string_view text) {
  std::vector<CgroupMembership> memberships;
  for (const auto line : absl::StrSplit(std::string{text}, '\n')) {
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    std::uint32_t hierarchy = 0;
    if (fields.size() == 3 && absl::SimpleAtoi(fields[0], &hierarchy)) {
      memberships.push_back({hierarchy, fields[1], fields[2]});
    }
  }
  return memberships;
}

std::vector<CgroupMembership> read_memberships(Pid pid) {
  const auto text = read_file(proc_path(pid, "cgroup"));
  return parse_memberships(text ? *text : "");
}

std::string cgroup_label(const std::vector<CgroupMembership>& memberships,
                         std::uint32_t preferred) {
  const auto best = std::ranges::min_element(memberships, {}, [&](const CgroupMembership& member) {
    return std::tuple{member.path == "/", member.hierarchy != preferred,
                      hierarchy_rank(member.controllers)};
  });
  return best == memberships.end() ? "" : best->path;
}

std::vector<std::string> directory_and_ancestors(std::string directory) {
  std::vector<std::string> directories;
  for (; directory.starts_with('/'); directory.resize(directory.rfind('/'))) {
    directories.push_back(directory);
  }
  return directories;
}

CgroupMounts CgroupMounts::read() {
  const auto memberships = read_memberships(static_cast<Pid>(::getpid()));
  const auto mounts_of = [&](const std::string& process) {
    const auto mountinfo = read_file(process + "/mountinfo");
    return parse(mountinfo ? *mountinfo : "", memberships);
  };
  // A container mounts only its own part. The main thread's namespace may not be ours.
  CgroupMounts all = mounts_of("/proc/thread-self");
  if (::access("/proc/1/root/sys", X_OK) != 0) return all;
  for (Mount& mount : mounts_of("/proc/1").mounts_) {
    mount.point.insert(0, "/proc/1/root");
    all.mounts_.push_back(std::move(mount));
  }
  return all;
}

void join_machines_cgroup_namespace() {
  if (const auto space = open_read_only("/proc/1/ns/cgroup"))
    ::setns(space->get(), CLONE_NEWCGROUP);
}

CgroupMounts CgroupMounts::parse(std::string_view mountinfo,
                                 const std::vector<CgroupMembership>& own) {
  CgroupMounts result;
  for (const auto line : absl::StrSplit(std::string{mountinfo}, '\n')) {
    // ID PARENT DEVICE ROOT POINT OPTIONS [TAG...] - TYPE SOURCE SUPER_OPTIONS
    const std::vector<std::string> fields = absl::StrSplit(line, ' ');
    if (fields.size() < 10) continue;
    const std::string& type = fields[fields.size() - 3];
    Mount mount{.root = unescape_mount_path(fields[3]), .point = unescape_mount_path(fields[4])};
    if (type == "cgroup") {
      const auto member = std::ranges::find_if(own, [&](const CgroupMembership& candidate) {
        const std::string& names = candidate.controllers;
        return !names.empty() && lists_controller(fields.back(), names.substr(0, names.find(',')));
      });
      if (member == own.end()) continue;
      mount.hierarchy = member->hierarchy;
      mount.controllers = member->controllers;
    } else if (type != "cgroup2") {
      continue;
    }
    result.mounts_.push_back(std::move(mount));
  }
  std::ranges::stable_sort(result.mounts_, {},
                           [](const Mount& mount) { return hierarchy_rank(mount.controllers); });
  return result;
}

std::optional<std::string> CgroupMounts::directory_of(std::uint32_t hierarchy,
                                                      std::string_view path) const {
  for (const Mount& mount : mounts_) {
    const std::string_view root = mount.root == "/" ? "" : std::string_view{mount.root};
    if (mount.hierarchy != hierarchy || !path.starts_with(root)) continue;
    const std::string_view rest = path.substr(root.size());
    if (rest.empty() || rest.front() == '/') return mount.point + std::string{rest};
  }
  return std::nullopt;
}

std::optional<std::string> CgroupMounts::controller_directory(
    std::string_view controller, const std::vector<CgroupMembership>& memberships) const {
  auto member = std::ranges::find_if(memberships, [&](const CgroupMembership& candidate) {
    return lists_controller(candidate.controllers, controller);
  });
  if (member == memberships.end()) {
    member = std::ranges::find(memberships, 0U, &CgroupMembership::hierarchy);
  }
  if (member == memberships.end()) return std::nullopt;
  return directory_of(member->hierarchy, member->path);
}

std::optional<CgroupId> CgroupMounts::identify(const std::string& directory) const {
  struct stat status {};
  if (::stat(directory.c_str(), &status) != 0 || !S_ISDIR(status.st_mode)) return std::nullopt;
  for (const Mount& mount : mounts_) {
    struct stat point {};
    if (::stat(mount.point.c_str(), &point) == 0 && point.st_dev == status.st_dev) {
      return CgroupId{mount.hierarchy, status.st_ino};
    }
  }
  return std::nullopt;
}

Result<CgroupId> CgroupMounts::resolve(const std::string& path) const {
  if (const auto id = identify(path)) return *id;
  for (const Mount& mount : mounts_) {
    const auto directory = directory_of(mount.hierarchy, path.starts_with('/') ? path : "/" + path);
    if (const auto id = directory ? identify(*directory) : std::nullopt) return *id;
  }
  return Error{"no cgroup " + path}.with_hint(
      "give a directory under /sys/fs/cgroup, or a path from /proc/PID/cgroup");
}

}  // namespace jvmbpf
