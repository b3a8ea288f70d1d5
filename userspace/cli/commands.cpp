#include "userspace/cli/commands.h"

namespace jvmbpf {

std::vector<Command> all_commands() {
  std::vector<Command> commands;
  commands.push_back(record_command());
  commands.push_back(report_command());
  commands.push_back(diff_command());
  commands.push_back(merge_command());
  commands.push_back(info_command());
  commands.push_back(top_command());
  commands.push_back(threads_command());
  commands.push_back(memory_command());
  commands.push_back(trace_command());
  commands.push_back(watch_command());
  commands.push_back(doctor_command());
  commands.push_back(list_command());
  commands.push_back(agent_command());
  commands.push_back(completion_command());
  commands.push_back(manual_command());
  return commands;
}

}  // namespace jvmbpf
