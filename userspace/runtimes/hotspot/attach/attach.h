#pragma once

#include <optional>
#include <stop_token>
#include <string>

#include "base/result.h"
#include "base/types.h"

namespace jvmbpf {

// Has a JVM load the agent, and gives the JVM's reply, which does not show that it worked.
//
// The work is done by a child process with the JVM's uid and gid: the JVM accepts no other, nothing
// is written as root where that user could redirect it, and the child tidies up even if we are
// killed. Blocks for up to about a minute, or until `stop`.
Result<std::string> load_agent(Pid pid, std::optional<bool> attach_disabled,
                               const std::stop_token& stop);

// Likewise has it count the objects in its heap, reachable or not, and gives its table.
Result<std::string> ask_for_histogram(Pid pid, std::optional<bool> attach_disabled);

}  // namespace jvmbpf
