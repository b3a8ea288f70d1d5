#include "jvm-agent/other_agents.h"

#include <dlfcn.h>

#include <cstdio>
#include <cstring>

#include "jvm-agent/careful_reader.h"
#include "jvm-agent/own_names.h"
#include "jvm-agent/ring.h"

namespace jvmbpf::agent {
namespace {

// Of a line of /proc/self/maps. A new glibc would turn strtoul into a function that old ones lack.
std::uintptr_t start_of_mapping(const char* line) {
  std::uintptr_t address = 0;
  for (; *line >= '0'; ++line) address = 16 * address + (*line & 15) + (*line >= 'a' ? 9 : 0);
  return address;
}

}  // namespace

OtherAgents other_agents;

OtherAgents find_other_agents() {
  using channel::Control;
  using channel::State;
  OtherAgents others;
  FILE* maps = std::fopen("/proc/self/maps", "re");
  if (maps == nullptr) return others;
  for (char line[256]; std::fgets(line, sizeof(line), maps) != nullptr;) {
    if (std::strstr(line, channel::kPathPrefix) == nullptr) continue;
    const std::uintptr_t address = start_of_mapping(line);
    if (is_own_channel(address)) continue;
    CarefulReader memory{0};
    const auto state = memory.at<State>(address + offsetof(Control, state));
    const auto conditions = memory.at<std::uint32_t>(address + offsetof(Control, conditions));
    others.any = true;
    others.same_build |= std::strstr(line, TaggedName{channel::kName}.text) != nullptr;
    others.serving |= state == State::kStarting || state == State::kOn;
    others.shares_signal |= (conditions & channel::kSignalShared) != 0;
  }
  std::fclose(maps);
  return others;
}

bool is_in_an_agent(const void* code) {
  Dl_info library{};
  if (::dladdr(code, &library) == 0) return false;
  const char* file = std::strrchr(library.dli_fname, '/');
  return std::strstr(file != nullptr ? file : library.dli_fname, channel::kName) != nullptr;
}

}  // namespace jvmbpf::agent
