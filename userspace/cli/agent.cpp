#include <fmt/core.h>

#include <memory>

#include "base/usage_error.h"
#include "userspace/cli/commands.h"
#include "userspace/record/agent/library.h"

namespace jvmbpf {

Command agent_command() {
  const auto directory = std::make_shared<std::string>();
  return {
      .name = "agent",
      .usage = "--dir DIR",
      .summary = "Write out the JVM agent, for -agentpath",
      .description =
          "Puts libjvmbpf-agent.so into DIR and prints its path. `record` loads the agent by "
          "itself, so this is only for a JVM that refuses attaching, or that would print a warning "
          "(JDK 21 and later). The agent does nothing until a recording starts.",
      .options = {{"--dir", "DIR", "Where to put it; made if it is missing", directory.get()}},
      .examples = {{"java -agentpath:$(jvmbpf agent --dir /opt/jvmbpf) -jar shop.jar",
                    "Start a JVM with the agent"}},
      .run = [directory]() -> Result<int> {
        if (directory->empty()) return usage_error("agent needs --dir DIR");
        TRY_VALUE(path, install_agent(*directory));
        fmt::print("{}\n", path);
        return 0;
      },
  };
}

}  // namespace jvmbpf
