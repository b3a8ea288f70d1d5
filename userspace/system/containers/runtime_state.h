#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/types.h"
#include "userspace/system/containers/container.h"

namespace jvmbpf {

// Reads the files in which Docker, containerd, CRI-O and Podman describe their containers.
class RuntimeState {
 public:
  explicit RuntimeState(std::string host_root) : host_root_(std::move(host_root)) {}

  std::optional<Container> of_system(const std::string& id);
  // Rootless runtimes keep their state in the user's home. A user can write anything there, so it
  // only ever gives a container's name.
  std::optional<Container> of_user(uid_t user, const std::string& id);
  // `ctr` takes any name for an id.
  [[nodiscard]] bool has_containerd_task(const std::string& space, const std::string& id) const;

 private:
  struct NameList {
    Nanos modified = 0;
    off_t size = 0;
    std::map<std::string, std::string> by_id;
  };

  [[nodiscard]] std::string read(const std::string& path, std::size_t limit = 4 << 20) const;
  [[nodiscard]] std::vector<std::string> storage_roots(uid_t user, const std::string& home) const;
  [[nodiscard]] std::vector<std::string> folders_in(const std::string& path) const;
  [[nodiscard]] std::optional<Container> from_docker(const std::string& data_root,
                                                     const std::string& id) const;
  [[nodiscard]] std::optional<Container> from_bundle(const std::string& bundle,
                                                     const std::string& id) const;
  std::optional<Container> from_storage(const std::string& root, const std::string& id);
  const NameList& name_list(const std::string& path);

  std::string host_root_;
  std::map<std::string, NameList> name_lists_;
};

}  // namespace jvmbpf
