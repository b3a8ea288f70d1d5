#include "userspace/record/jvm/jvm_facts.h"

#include <algorithm>
#include <charconv>

#include "base/file.h"
#include "symbolizer/hotspot/jvm_description.h"
#include "symbolizer/hotspot/running_jvm.h"

namespace jvmbpf {
namespace {

constexpr std::uint64_t kAgentMemoryHeadroom = 64 << 20;

struct MemoryController {
  std::string_view membership;  // What precedes the path in /proc/PID/cgroup.
  std::string_view mount, limit, usage, reclaimable;
};
constexpr MemoryController kMemoryControllers[] = {
    {":memory:", "/memory", "memory.limit_in_bytes", "memory.usage_in_bytes",
     "\ntotal_inactive_file "},
    {"\n0::", "", "memory.max", "memory.current", "\ninactive_file "},
};

std::string text_of_file(const std::string& path) {
  auto text = read_file(path);
  return text ? *std::move(text) : std::string{};
}

std::optional<std::uint64_t> number_after(std::string_view text, std::string_view label = {}) {
  const std::size_t at = text.find(label);
  std::uint64_t number = 0;
  if (at == std::string_view::npos ||
      std::from_chars(text.data() + at + label.size(), text.data() + text.size(), number).ec !=
          std::errc{}) {
    return std::nullopt;
  }
  return number;
}

bool cgroup_lacks_headroom(const MemoryController& controller, const std::string& directory) {
  const auto file = [&](std::string_view name) {
    return text_of_file(directory + '/' + std::string{name});
  };
  const auto limit = number_after(file(controller.limit));
  if (!limit) return false;
  const std::uint64_t usage = number_after(file(controller.usage)).value_or(0);
  const std::uint64_t cache = number_after(file("memory.stat"), controller.reclaimable).value_or(0);
  return usage - std::min(usage, cache) + kAgentMemoryHeadroom > *limit;
}

}  // namespace

bool is_near_memory_limit(std::string_view membership, const std::string& mounts) {
  const std::string lines = '\n' + std::string{membership};
  for (const MemoryController& controller : kMemoryControllers) {
    const std::size_t found = lines.find(controller.membership);
    if (found == std::string::npos) continue;
    const std::size_t start = found + controller.membership.size();
    const std::string mount = mounts + std::string{controller.mount};
    for (std::string path = lines.substr(start, lines.find('\n', start) - start);;
         path.resize(path.rfind('/'))) {
      if (cgroup_lacks_headroom(controller, mount + path)) return true;
      if (!path.starts_with('/')) return false;
    }
  }
  return false;
}

JvmFacts read_jvm_facts(Pid pid, const VmStructs* vm, const Memory& memory) {
  JvmFacts facts;
  if (const auto mappings = JvmMappings::find(text_of_file(proc_path(pid, "maps")))) {
    facts.is_openj9 = mappings->is_openj9;
    facts.agent_loaded = mappings->has_agent;
  }
  facts.near_memory_limit = is_near_memory_limit(text_of_file(proc_path(pid, "cgroup")));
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
