#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <new>

#include "base/file.h"
#include "base/text.h"
#include "base/usage_error.h"
#include "userspace/cli/command.h"
#include "userspace/cli/help.h"
#include "userspace/profile/model.h"

namespace jvmbpf {
namespace {

Result<int> print_and_succeed(const std::string& text) {
  TRY(write_all(STDOUT_FILENO, text));
  return 0;
}

Result<int> parse_and_run(const Command& command, const std::vector<std::string>& words) {
  TRY_VALUE(wants_run, parse_arguments(command, words));
  return wants_run ? command.run() : print_and_succeed(command_help(command));
}

Result<int> dispatch(std::vector<std::string> words) {
  const std::vector<Command> commands = all_commands();
  if (words.empty()) {
    std::fputs(program_help(commands).c_str(), stderr);
    return 2;
  }
  if (words.size() == 2 && words[0] == "help") words = {words[1], "--help"};
  const std::string& name = words[0];
  if (name == "help" || name == "--help" || name == "-h") {
    return print_and_succeed(program_help(commands));
  }
  if (name == "--version") {
    return print_and_succeed(
        fmt::format("jvmbpf {} (recording format {})\n", JVMBPF_VERSION, kFormatVersion));
  }
  const auto command = std::ranges::find(commands, name, &Command::name);
  if (command == commands.end()) {
    return usage_error("unknown command '" + name + "'").with_hint("see `jvmbpf --help`");
  }
  auto status = parse_and_run(*command, {words.begin() + 1, words.end()});
  if (!status && status.error().code() == kUsageErrorCode && status.error().hint().empty()) {
    return status.error().with_hint("see `jvmbpf " + name + " --help`");
  }
  return status;
}

}  // namespace

void print_message(std::string_view message) {
  std::fputs(("jvmbpf: " + printable(message) + "\n").c_str(), stderr);
}

}  // namespace jvmbpf

int main(int argc, char** argv) try {
  std::signal(SIGCHLD, SIG_DFL);  // If our caller ignores it, no child has a status.
  const auto status = jvmbpf::dispatch({argv + 1, argv + argc});
  if (status) return *status;
  jvmbpf::print_message(status.error().text());
  return status.error().code() == jvmbpf::kUsageErrorCode ? 2 : 1;
} catch (const std::bad_alloc&) {
  std::fputs("jvmbpf: out of memory\n", stderr);
  return 1;
}
