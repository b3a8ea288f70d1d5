#include "userspace/record/jvm/jvm_facts.h"

#include <algorithm>

#include "base/file.h"
#include "symbolizer/hotspot/jvm_description.h"
#include "symbolizer/hotspot/running_jvm.h"
#include "userspace/record/agent/agent_channel.h"
#include "userspace/record/process/procfs.h"
#include "userspace/record/target/cgroups.h"

namespace jvmbpf {
namespace {

constexpr std::uint64_t kAgentMemoryHeadroom = 64 << 20;

struct MemoryFiles {
  std::string_view limit, usage, reclaimable;
};
constexpr MemoryFiles kMemoryFilesOfV1AndV2[] = {
    {"memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file "},
    {"memory.max", "memory.current", "inactive_file "},
};

std::string text_of_file(const std::string& path) {
  auto text = read_file(path);
  return text ? *std::move(text) : std::string{};
}

bool cgroup_lacks_headroom(const MemoryFiles& files, const std::string& directory) {
  const auto number = [&](std::string_view file, std::string_view key = {}) {
    return number_after(text_of_file(directory + '/' + std::string{file}), key);
  };
  const std::uint64_t limit = number(files.limit).value_or(0);
  if (limit == 0) return false;  // Absent, or "max".
  const std::uint64_t usage = number(files.usage).value_or(0);
  const std::uint64_t cache = number("memory.stat", files.reclaimable).value_or(0);
  return usage - std::min(usage, cache) + kAgentMemoryHeadroom > limit;
}

}  // namespace

bool is_near_memory_limit(std::string directory) {
  for (const std::string& each : directory_and_ancestors(std::move(directory))) {
    for (const MemoryFiles& files : kMemoryFilesOfV1AndV2) {
      if (cgroup_lacks_headroom(files, each)) return true;
    }
  }
  return false;
}

JvmFacts read_jvm_facts(Pid pid, const VmStructs* vm, const Memory& memory) {
  JvmFacts facts;
  if (const auto mappings = JvmMappings::find(text_of_file(proc_path(pid, "maps")))) {
    facts.is_openj9 = mappings->is_openj9;
  }
  facts.agent_loaded = has_agent(pid);
  static const CgroupMounts mounts = CgroupMounts::read();
  facts.near_memory_limit = is_near_memory_limit(
      mounts.controller_directory("memory", read_memberships(pid)).value_or(""));
  if (vm == nullptr) {
    const std::string options =
        text_of_file(proc_path(pid, "cmdline")) + text_of_file(proc_path(pid, "environ"));
    facts.attach_disabled = options.find("-XX:+DisableAttachMechanism") != std::string::npos;
    return facts;
  }
  const JvmDescription description = describe_jvm(*vm, memory);
  facts.release = description.release;
  facts.update = description.update;
  facts.attach_disabled = vm->is_on(memory, "DisableAttachMechanism") ||
                          vm->flag<std::uint8_t>(memory, "EnableDynamicAgentLoading") == 0;
  return facts;
}

}  // namespace jvmbpf
