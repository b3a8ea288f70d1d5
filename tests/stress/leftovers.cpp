#include "tests/stress/leftovers.h"

#include <bpf/bpf.h>
#include <fmt/core.h>

#include <filesystem>

#include "base/file.h"
#include "jvm-agent/channel.h"
#include "tests/stress/sandbox.h"
#include "tests/support/agent_view.h"

namespace jvmbpf::stress {
namespace {

struct BpfKind {
  std::string_view key;  // In /proc/PID/fdinfo.
  int (*next_id)(std::uint32_t, std::uint32_t*);
};

constexpr BpfKind kBpfKinds[] = {{"prog_id:", bpf_prog_get_next_id},
                                 {"map_id:", bpf_map_get_next_id},
                                 {"link_id:", bpf_link_get_next_id},
                                 {"btf_id:", bpf_btf_get_next_id}};

// Its entries can go, and so can the folder.
std::vector<std::filesystem::path> entries_of(const std::string& folder) {
  std::vector<std::filesystem::path> paths;
  std::error_code gone;
  for (std::filesystem::directory_iterator entry{folder, gone}; entry != end(entry);
       entry.increment(gone)) {
    paths.push_back(*entry);
  }
  return paths;
}

}  // namespace

void BpfObjects::note_those_of(Pid recorder) {
  for (const auto& path : entries_of(proc_path(recorder, "fdinfo"))) {
    const auto text = read_file(path);
    for (std::size_t kind = 0; text && kind < std::size(kBpfKinds); ++kind) {
      const std::string_view key = kBpfKinds[kind].key;
      const std::size_t at = text->find(fmt::format("\n{}", key));
      if (at == std::string::npos) continue;
      ids_.emplace(kind, std::stoul(text->substr(at + 1 + key.size())));
    }
  }
}

std::vector<std::string> BpfObjects::left() const {
  std::vector<std::string> left;
  for (const auto& [kind, id] : ids_) {
    std::uint32_t next = 0;  // Opening the object instead would keep it alive.
    if (kBpfKinds[kind].next_id(id - 1, &next) == 0 && next == id) {
      left.push_back(fmt::format("BPF {} {}", kBpfKinds[kind].key, id));
    }
  }
  return left;
}

std::vector<std::string> files_left() {
  std::vector<std::string> left;
  for (const char* folder : kTemporaryFolders) {
    for (const auto& path : entries_of(folder)) {
      const std::string name = path.filename();
      if (!name.starts_with("hsperfdata_") && !name.starts_with(".java_pid")) left.push_back(path);
    }
  }
  for (const auto& path : entries_of(kJvmFiles)) {
    if (path.filename().string().starts_with('.')) left.push_back(path);
  }
  for (const auto& path : entries_of(kRecordings)) left.push_back(path);
  return left;
}

std::vector<std::string> processes_left(Pid jvm) {
  std::vector<std::string> left;
  for (const auto& path : entries_of("/proc")) {
    const auto pid = std::atoi(path.filename().c_str());
    if (pid <= 1 || pid == ::getpid() || static_cast<Pid>(pid) == jvm) continue;
    if (const auto status = read_file(path / "stat")) {
      left.push_back("process " + status->substr(0, status->rfind(')') + 3));
    }
  }
  return left;
}

std::vector<std::string> left_in_jvm(Pid jvm) {
  std::vector<std::string> left;
  if (test::view_channel(jvm).state != channel::State::kOff) left.emplace_back("the agent is on");
  bool has_channel = false;
  for (const auto& path : entries_of(proc_path(jvm, "fd"))) {
    std::error_code closed;
    const std::string target = std::filesystem::read_symlink(path, closed);
    if (target.starts_with(channel::kPathPrefix) && !std::exchange(has_channel, true)) continue;
    if (target.find("jvmbpf") != std::string::npos) left.push_back("the JVM has " + target);
  }
  const auto timers = read_file(proc_path(jvm, "timers"));
  if (timers && !timers->empty()) left.emplace_back("the JVM has timers");
  return left;
}

}  // namespace jvmbpf::stress
