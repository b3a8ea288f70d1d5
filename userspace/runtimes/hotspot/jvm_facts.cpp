#include "userspace/runtimes/hotspot/jvm_facts.h"

#include "base/file.h"
#include "jvm-agent/jdk_changes.h"
#include "symbolizer/hotspot/jvm_description.h"
#include "symbolizer/hotspot/running_jvm.h"
#include "userspace/runtimes/hotspot/agent/agent_channel.h"
#include "userspace/system/memory_limit.h"

namespace jvmbpf {
namespace {

constexpr std::uint64_t kAgentMemoryHeadroom = 64 << 20;

std::string text_of_file(const std::string& path) {
  auto text = read_file(path);
  return text ? *std::move(text) : std::string{};
}

}  // namespace

JvmFacts read_jvm_facts(Pid pid, const VmStructs* vm, const Memory& memory) {
  JvmFacts facts;
  if (const auto mappings = JvmMappings::find(text_of_file(proc_path(pid, "maps")))) {
    facts.is_openj9 = mappings->is_openj9;
  }
  facts.agent_loaded = has_agent(pid);
  facts.near_memory_limit =
      memory_left(memory_cgroup_of(pid), kAgentMemoryHeadroom) < kAgentMemoryHeadroom;
  if (vm == nullptr) {
    const std::string options =
        text_of_file(proc_path(pid, "cmdline")) + text_of_file(proc_path(pid, "environ"));
    facts.attach_disabled = options.find("-XX:+DisableAttachMechanism") != std::string::npos;
    return facts;
  }
  const JvmDescription description = describe_jvm(*vm, memory);
  facts.release = description.release;
  facts.update = description.update;
  facts.keeps_weakly_held_objects =
      vm->is_on(memory, "UseZGC") &&
      (facts.release >= jdk::kOnlyGenerationalZgc || vm->is_on(memory, "ZGenerational"));
  facts.attach_disabled = vm->is_on(memory, "DisableAttachMechanism") ||
                          vm->flag<std::uint8_t>(memory, "EnableDynamicAgentLoading") == 0;
  return facts;
}

}  // namespace jvmbpf
