#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/types.h"
#include "userspace/system/containers/container.h"
#include "userspace/system/containers/runtime_state.h"

namespace jvmbpf {

// Relates cgroups to containers, with no daemon's help. For one thread at a time.
class ContainerIndex {
 public:
  // The first process's root is the host's, also from a container that shares its PID namespace.
  // Nothing is read before it is needed.
  explicit ContainerIndex(const std::string& host_root = "/proc/1/root");

  // `cgroup_path` is as /proc/PID/cgroup shows it. Of nested containers, this is the outermost.
  std::optional<Container> identify(std::string_view cgroup_path);

  struct Running {
    Container container;
    std::string directory;  // Its cgroup: in v1's `cpu`, or else in v2.
  };
  std::vector<Running> running();

  // The cgroup directories that NAME, ID or NAMESPACE/POD[/CONTAINER] means now. A restart makes a
  // new cgroup, sometimes at the same path.
  std::vector<std::string> find(std::string_view spec);

 private:
  struct Known {
    Container container;
    Nanos expiry = 0;
    Nanos lifetime = 0;
  };

  std::vector<Running> running_under(const std::string& mount);
  Container describe(const std::string& id, std::optional<uid_t> user);

  std::string host_root_;
  RuntimeState state_;
  std::map<std::pair<std::string, std::optional<uid_t>>, Known> known_;
};

}  // namespace jvmbpf
