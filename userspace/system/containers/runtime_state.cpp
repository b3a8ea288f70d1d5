#include "userspace/system/containers/runtime_state.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "base/file.h"
#include "base/found_file.h"

namespace jvmbpf {
namespace {

constexpr std::ptrdiff_t kMaxStateFileParts = 100'000;  // Objects and arrays, at any depth.
constexpr std::size_t kMaxNameLists = 32;               // A user can point us at any number.
constexpr std::size_t kMaxDropIns = 16;
constexpr std::size_t kMaxStorageConfigBytes = 64 << 10;
constexpr std::size_t kMaxStorageRoots = 8;
constexpr std::size_t kMaxContainerNameBytes = 256;

// Plain containerd, and the copies in k3s and RKE2, k0s and MicroK8s.
constexpr std::array kContainerdStates{"/run/containerd", "/run/k3s/containerd",
                                       "/run/k0s/containerd",
                                       "/var/snap/microk8s/common/run/containerd"};
constexpr const char* kContainerdTasks = "/io.containerd.runtime.v2.task/";
constexpr std::array kStorageDrivers{"overlay", "vfs", "btrfs", "zfs"};

nlohmann::json parse_state(const std::string& text) {
  // Parsed, each takes forty times its text.
  const auto opens_a_part = [](char letter) { return letter == '[' || letter == '{'; };
  if (std::ranges::count_if(text, opens_a_part) > kMaxStateFileParts) return {};
  return nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
}

const nlohmann::json& member_of(const nlohmann::json& object, const char* key) {
  static const nlohmann::json kNothing;
  const auto found = object.find(key);
  return found != object.end() ? *found : kNothing;
}

std::string short_text(const nlohmann::json& value) {
  return value.is_string() ? value.get<std::string>().substr(0, kMaxContainerNameBytes) : "";
}

// The kubelet's labels, which Docker and CRI-O keep, and containerd's annotations.
std::optional<Container> from_kubernetes_labels(const nlohmann::json& labels,
                                                const std::string& id) {
  const auto either = [&](const char* first, const char* second) {
    return short_text(member_of(labels, labels.contains(first) ? first : second));
  };
  Container container{id,
                      either("io.kubernetes.cri.container-name", "io.kubernetes.container.name"),
                      either("io.kubernetes.cri.sandbox-name", "io.kubernetes.pod.name"),
                      either("io.kubernetes.cri.sandbox-namespace", "io.kubernetes.pod.namespace")};
  if (container.pod.empty()) return std::nullopt;
  if (container.name.empty()) container.name = "POD";  // The others' name for the pause container.
  return container;
}

// Each `graphroot = "FOLDER"` or `runroot` of a storage.conf.
void add_storage_roots(const std::string& config, const std::string& home, uid_t user,
                       std::vector<std::string>& roots) {
  for (const absl::string_view line : absl::StrSplit(config, '\n')) {
    const std::vector<std::string> parts = absl::StrSplit(line, absl::ByAnyChar("=\"'"));
    const absl::string_view key = absl::StripAsciiWhitespace(parts[0]);
    if (parts.size() < 4 || roots.size() >= kMaxStorageRoots ||
        (key != "graphroot" && key != "runroot" && key != "rootless_storage_path")) {
      continue;
    }
    roots.push_back(absl::StrReplaceAll(
        parts[2], {{"$HOME", home}, {"${HOME}", home}, {"$UID", std::to_string(user)}}));
  }
}

std::string home_in_passwd(const std::string& passwd, uid_t user) {
  for (const absl::string_view line : absl::StrSplit(passwd, '\n')) {
    const std::vector<std::string> fields = absl::StrSplit(line, ':');
    if (fields.size() >= 6 && fields[2] == std::to_string(user)) return fields[5];
  }
  return {};
}

Result<FoundFile> find_state_file(const std::string& host_root, const std::string& path) {
  TRY_VALUE(root, open_directory(host_root));
  return FoundFile::in_root(root, path);
}

}  // namespace

std::string RuntimeState::read(const std::string& path, std::size_t limit) const {
  const auto file = find_state_file(host_root_, path);
  if (!file) return {};
  auto text = file->read(limit);
  return text ? std::move(*text) : "";
}

std::vector<std::string> RuntimeState::folders_in(const std::string& path) const {
  std::vector<std::string> folders;
  std::error_code error;
  for (std::filesystem::directory_iterator entry{host_root_ + path, error}, end;
       !error && entry != end; entry.increment(error)) {
    folders.push_back(path + entry->path().filename().string());
  }
  return folders;
}

std::optional<Container> RuntimeState::from_docker(const std::string& data_root,
                                                   const std::string& id) const {
  const auto config = parse_state(read(data_root + "/containers/" + id + "/config.v2.json"));
  const std::string name = short_text(member_of(config, "Name"));
  if (!name.starts_with('/')) return std::nullopt;
  return from_kubernetes_labels(member_of(member_of(config, "Config"), "Labels"), id)
      .value_or(Container{.id = id, .name = name.substr(1)});
}

std::optional<Container> RuntimeState::from_bundle(const std::string& bundle,
                                                   const std::string& id) const {
  const auto config = parse_state(read(bundle + "/config.json"));
  const auto& annotations = member_of(config, "annotations");
  if (auto container = from_kubernetes_labels(annotations, id)) return container;
  const std::string name = short_text(member_of(annotations, "nerdctl/name"));
  if (name.empty()) return std::nullopt;
  return Container{.id = id, .name = name};
}

const RuntimeState::NameList& RuntimeState::name_list(const std::string& path) {
  static const NameList kEmpty;
  const auto file = find_state_file(host_root_, path);
  if (!file) return kEmpty;
  const struct stat& status = file->status();
  const Nanos modified = status.st_mtim.tv_sec * kSecond + status.st_mtim.tv_nsec;
  if (name_lists_.size() >= kMaxNameLists && !name_lists_.contains(path)) name_lists_.clear();
  NameList& list = name_lists_[path];
  if (list.modified == modified && list.size == status.st_size) return list;
  list = {.modified = modified, .size = status.st_size};
  for (const auto& entry : parse_state(read(path))) {
    const auto& names = member_of(entry, "names");
    if (!names.empty()) list.by_id[short_text(member_of(entry, "id"))] = short_text(names.front());
  }
  return list;
}

// The storage library of Podman and CRI-O. Containers that go when they stop are listed apart.
std::optional<Container> RuntimeState::from_storage(const std::string& root,
                                                    const std::string& id) {
  for (const char* driver : kStorageDrivers) {
    const std::string folder = absl::StrCat(root, "/", driver, "-containers/");
    if (auto container = from_bundle(folder + id + "/userdata", id)) return container;
    for (const char* list : {"containers.json", "volatile-containers.json"}) {
      const auto& names = name_list(folder + list).by_id;
      if (const auto name = names.find(id); name != names.end() && !name->second.empty()) {
        return Container{.id = id, .name = name->second};
      }
    }
  }
  return std::nullopt;
}

std::optional<Container> RuntimeState::of_system(const std::string& id) {
  for (const char* state : kContainerdStates) {
    for (const std::string& space : folders_in(absl::StrCat(state, kContainerdTasks))) {
      if (auto container = from_bundle(absl::StrCat(space, "/", id), id)) return container;
    }
  }
  const std::string moved =
      short_text(member_of(parse_state(read("/etc/docker/daemon.json")), "data-root"));
  const std::string data_root = moved.empty() ? "/var/lib/docker" : moved;
  std::vector<std::string> docker_roots = folders_in(data_root + "/");  // With userns-remap.
  docker_roots.insert(docker_roots.begin(), {data_root, "/var/snap/docker/common/var-lib-docker"});
  for (const std::string& root : docker_roots) {
    if (auto container = from_docker(root, id)) return container;
  }
  for (const std::string& root : storage_roots(0, "/root")) {
    if (auto container = from_storage(root, id)) return container;
  }
  return std::nullopt;
}

// Every one that any file names, whichever would win: an id is in only one of them.
std::vector<std::string> RuntimeState::storage_roots(uid_t user, const std::string& home) const {
  std::vector<std::string> roots{home + "/.local/share/containers/storage"};
  std::vector<std::string> drop_ins{"storage.conf.d/", "storage.rootless.conf.d/",
                                    absl::StrCat("storage.rootless.conf.d/", user, "/")};
  if (user == 0) {
    roots = {"/run/containers/storage", "/var/lib/containers/storage"};
    drop_ins = {"storage.conf.d/", "storage.rootful.conf.d/"};
  }
  const auto host = open_directory(host_root_);
  if (!host) return roots;
  for (const std::string& folder : {home + "/.config/containers/", std::string{"/etc/containers/"},
                                    std::string{"/usr/share/containers/"}}) {
    add_storage_roots(read(folder + "storage.conf", kMaxStorageConfigBytes), home, user, roots);
    for (const std::string& drop_in : drop_ins) {
      for (const std::string& name : list_folder_in_root(*host, folder + drop_in, kMaxDropIns)) {
        if (!name.ends_with(".conf") || roots.size() >= kMaxStorageRoots) continue;
        add_storage_roots(read(absl::StrCat(folder, drop_in, name), kMaxStorageConfigBytes), home,
                          user, roots);
      }
    }
  }
  return roots;
}

std::optional<Container> RuntimeState::of_user(uid_t user, const std::string& id) {
  const std::string home = home_in_passwd(read("/etc/passwd"), user);
  if (home.empty()) return std::nullopt;
  std::optional<Container> container;
  for (const std::string& root : storage_roots(user, home)) {
    // The system's containers are not this user's, whatever the files say.
    const auto owned = find_state_file(host_root_, root + "/storage.lock");
    if (!container && (root.starts_with(home + "/") || (owned && owned->status().st_uid == user))) {
      container = from_storage(root, id);
    }
  }
  if (!container) container = from_docker(home + "/.local/share/docker", id);
  if (!container) return std::nullopt;
  return Container{.id = id, .name = container->name};
}

bool RuntimeState::has_containerd_task(const std::string& space, const std::string& id) const {
  return static_cast<bool>(find_state_file(
      host_root_,
      absl::StrCat(kContainerdStates[0], kContainerdTasks, space, "/", id, "/config.json")));
}

}  // namespace jvmbpf
