#include "userspace/system/containers/container_index.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <dirent.h>
#include <sys/stat.h>

#include <algorithm>
#include <deque>
#include <memory>

#include "base/clock.h"
#include "base/fd.h"

namespace jvmbpf {
namespace {

constexpr std::size_t kContainerIdDigits = 64;
constexpr std::size_t kShortIdDigits = 12;
constexpr std::size_t kShortestIdPrefix = 4;
constexpr std::size_t kMaxKnownContainers = 10'000;
constexpr std::size_t kMaxCgroupsVisited = 20'000;

// With the cgroupfs driver: ID, libpod-ID, crio-ID. With systemd: docker-ID.scope and the like, or
// SLICE:cri-containerd:ID when the runtime and the kubelet disagree on the driver.
std::optional<std::string> container_id_in(absl::string_view cgroup) {
  absl::ConsumeSuffix(&cgroup, ".scope");
  if (cgroup.size() < kContainerIdDigits) return std::nullopt;
  const absl::string_view id = cgroup.substr(cgroup.size() - kContainerIdDigits);
  const absl::string_view prefix = cgroup.substr(0, cgroup.size() - id.size());
  if (!std::ranges::all_of(id, absl::ascii_isxdigit)) return std::nullopt;
  if (absl::EndsWith(prefix, "conmon-")) return std::nullopt;  // The monitor beside the container.
  if (!prefix.empty() && prefix.back() != '-' && prefix.back() != ':') return std::nullopt;
  return std::string{id};
}

std::optional<uid_t> user_of_slice(absl::string_view cgroup) {
  uid_t user = 0;
  if (!absl::ConsumePrefix(&cgroup, "user-") || !absl::ConsumeSuffix(&cgroup, ".slice") ||
      !absl::SimpleAtoi(cgroup, &user) || user == 0) {
    return std::nullopt;
  }
  return user;
}

std::vector<std::string> child_cgroups(const std::string& directory) {
  std::vector<std::string> names;
  // Most cgroups are leaves, which the link count shows without a listing of their many files.
  struct stat status {};
  if (::stat(directory.c_str(), &status) != 0 || status.st_nlink == 2) return names;
  const std::unique_ptr<DIR, DeleteWith<::closedir>> listing{::opendir(directory.c_str())};
  // NOLINTNEXTLINE(concurrency-mt-unsafe): the stream is our own.
  while (const dirent* entry = listing ? ::readdir(listing.get()) : nullptr) {
    if (entry->d_type == DT_DIR && entry->d_name[0] != '.') names.emplace_back(entry->d_name);
  }
  std::ranges::sort(names);
  return names;
}

// The cgroup of the whole pod also holds the containers that start later.
std::string pod_directory_of(const std::string& container_directory) {
  const std::string parent = container_directory.substr(0, container_directory.rfind('/'));
  const std::string name = parent.substr(parent.rfind('/') + 1);
  const bool is_pod = name.starts_with("pod") || absl::StrContains(name, "-pod");
  return is_pod ? parent : container_directory;
}

}  // namespace

ContainerIndex::ContainerIndex(const std::string& host_root)
    : host_root_(host_root), state_(host_root) {}

// A runtime may write its state after it has made the cgroup, so a miss is tried again.
Container ContainerIndex::describe(const std::string& id, std::optional<uid_t> user) {
  if (known_.size() >= kMaxKnownContainers) known_.clear();
  Known& known = known_[{id, user}];
  if (now() < known.expiry) return known.container;
  if (auto container = user ? state_.of_user(*user, id) : state_.of_system(id)) {
    known = {std::move(*container), std::numeric_limits<Nanos>::max()};
  } else {
    const Nanos lifetime = std::clamp(known.lifetime * 2, 50 * kMillisecond, 60 * kSecond);
    known = {{.id = id, .name = id.substr(0, kShortIdDigits)}, now() + lifetime, lifetime};
  }
  return known.container;
}

std::optional<Container> ContainerIndex::identify(std::string_view cgroup_path) {
  const std::vector<std::string> parts =
      absl::StrSplit(std::string{cgroup_path}, '/', absl::SkipEmpty{});
  // A user can name cgroups in their own slice as they like, even after another's container.
  std::optional<uid_t> user;
  for (const std::string& part : parts) {
    if (const auto id = container_id_in(part)) return describe(*id, user);
    if (!user) user = user_of_slice(part);
  }
  if (parts.size() >= 2 && !parts[0].ends_with(".slice") && parts[0] != ".." &&
      state_.has_containerd_task(parts[0], parts[1])) {
    return Container{.id = parts[1], .name = parts[1]};
  }
  return std::nullopt;
}

std::vector<ContainerIndex::Running> ContainerIndex::running() {
  const std::string mount = host_root_ + "/sys/fs/cgroup";
  if (::access((mount + "/cgroup.controllers").c_str(), F_OK) == 0) return running_under(mount);
  // With both versions mounted, a runtime may use either.
  std::vector<Running> found = running_under(mount + "/cpu");
  for (Running& other : running_under(mount + "/unified")) {
    if (std::ranges::count(found, other.container, &Running::container) == 0)
      found.push_back(std::move(other));
  }
  return found;
}

std::vector<ContainerIndex::Running> ContainerIndex::running_under(const std::string& mount) {
  std::vector<Running> found;
  // Level by level, so that a user's thousands of deep cgroups can't hide the machine's containers.
  std::deque<std::string> paths{""};
  for (std::size_t next = 0; next < paths.size(); ++next) {
    const std::string& path = paths[next];
    if (auto container = identify(path)) {
      found.push_back({std::move(*container), mount + path});
      continue;
    }
    for (const std::string& child : child_cgroups(mount + path)) {
      if (paths.size() < kMaxCgroupsVisited) paths.push_back(std::string{path}.append("/") + child);
    }
  }
  return found;
}

std::vector<std::string> ContainerIndex::find(std::string_view spec) {
  const std::vector<std::string> parts = absl::StrSplit(std::string{spec}, '/', absl::SkipEmpty{});
  std::vector<std::string> by_name;
  std::vector<std::string> by_id;
  for (auto& [container, directory] : running()) {
    if (parts.size() == 1 && container.name == parts[0]) {
      by_name.push_back(directory);
    } else if (spec.size() >= kShortestIdPrefix && container.id.starts_with(spec)) {
      by_id.push_back(directory);
    } else if (parts.size() > 1 && container.pod_namespace == parts[0] &&
               container.pod == parts[1]) {
      if (parts.size() == 2) by_name.push_back(pod_directory_of(directory));
      if (parts.size() == 3 && container.name == parts[2]) by_name.push_back(directory);
    }
  }
  std::ranges::sort(by_name);
  by_name.erase(std::unique(by_name.begin(), by_name.end()), by_name.end());
  return by_name.empty() ? by_id : by_name;
}

}  // namespace jvmbpf
