#include <unistd.h>

#include <memory>

#include "base/file.h"
#include "base/usage_error.h"
#include "userspace/cli/commands.h"
#include "userspace/runtimes/hotspot/attach/library.h"

namespace jvmbpf {
namespace {

Error explain_install_error(const Error& error) {
  if (!error.hint().empty()) return error;
  if (error.is_denied()) {
    return error.with_hint("run it with sudo, or give --dir a directory that you may write in");
  }
  return error.with_hint(error.is_disk_full() ? "free some space, or give --dir another directory"
                                              : "give --dir another directory");
}

}  // namespace

Command agent_command() {
  const auto directory = std::make_shared<std::string>();
  return {
      .name = "agent",
      .usage = "--dir DIR",
      .summary = "Write out the JVM agent, for -agentpath, and the Java API's jar",
      .description =
          "Puts libjvmbpf-agent.so, jvmbpf.jar and a copy of this program into DIR, and prints the "
          "library's path. `record` loads the agent by itself, so -agentpath without options is "
          "only for a JVM that refuses attaching, or that would print a warning (JDK 21 and "
          "later). "
          "The agent then does nothing until a recording starts.\n"
          "With =file=FILE after the path, the JVM is recorded from start-up to exit. More options "
          "may follow, with commas: delay=TIME, duration=TIME, frequency=HZ and event=EVENT. In "
          "FILE, %p is the JVM's process id.",
      .options = {{"--dir", "DIR", "Where to put them; made if it is missing", directory.get()}},
      .examples = {{"java -agentpath:$(jvmbpf agent --dir /opt/jvmbpf) -jar shop.jar",
                    "Start a JVM with the agent"},
                   {"java -agentpath:/opt/jvmbpf/libjvmbpf-agent.so=file=run.html -jar shop.jar",
                    "Record a whole run, with or without root"}},
      .run = [directory]() -> Result<int> {
        if (directory->empty()) return usage_error("agent needs --dir DIR");
        const auto path = install_agent(*directory);
        const Result<void> installed = path ? install_jar_and_program(*directory) : path.error();
        if (!installed) return explain_install_error(installed.error());
        TRY(write_all(STDOUT_FILENO, *path + "\n"));
        return 0;
      },
  };
}

}  // namespace jvmbpf
