#pragma once

#include "userspace/cli/command.h"

namespace jvmbpf {

// Each is in a file of its own, and has a row in commands.cpp.
Command record_command();
Command report_command();
Command diff_command();
Command merge_command();
Command info_command();
Command top_command();
Command threads_command();
Command memory_command();
Command trace_command();
Command watch_command();
Command doctor_command();
Command list_command();
Command agent_command();
Command completion_command();
Command manual_command();

}  // namespace jvmbpf
