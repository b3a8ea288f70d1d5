#include "userspace/cli/help.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include "userspace/views/layout.h"

namespace jvmbpf {

std::vector<std::string> spellings_of(const Option& option) {
  return absl::StrSplit(option.names, ',');
}

std::string synopsis_of(const Option& option) {
  const std::string names = absl::StrJoin(spellings_of(option), ", ");
  return option.value_name.empty() ? names : names + " " + option.value_name;
}

std::string explanation_of(const Option& option) {
  if (option.choices.empty()) return option.help;
  return fmt::format("{} (one of {})", option.help, absl::StrJoin(option.choices, ", "));
}

std::string program_help(const std::vector<Command>& commands) {
  std::string text =
      fmt::format("jvmbpf: {}\n\nUsage: jvmbpf COMMAND [OPTIONS]\n\nCommands:\n", kProgramSummary);
  for (const Command& command : commands) {
    text += wrap(fmt::format("  {:<12}", command.name), command.summary);
  }
  return text + R"(
To start:
  sudo jvmbpf record -a -d 30     profile the whole machine for 30 seconds
  jvmbpf report -o flame.html     make a flame graph of it

`jvmbpf COMMAND --help` gives a command's options and examples.
)";
}

std::string command_help(const Command& command) {
  constexpr std::size_t kSynopsisWidth = 24;
  std::string text = wrap(fmt::format("Usage: jvmbpf {} ", command.name), command.usage);
  text += fmt::format("\n{}.\n", command.summary);
  for (const auto paragraph : absl::StrSplit(command.description, '\n', absl::SkipEmpty{})) {
    text += "\n" + wrap("", std::string{paragraph});
  }
  text += "\nOptions:\n";
  std::vector<Option> options = command.options;
  options.push_back({"-h,--help", "", "Show this help"});
  for (const Option& option : options) {
    std::string synopsis = synopsis_of(option);
    if (synopsis.size() > kSynopsisWidth) text += "  " + std::exchange(synopsis, "") + "\n";
    text += wrap(fmt::format("  {:<{}}  ", synopsis, kSynopsisWidth), explanation_of(option));
  }
  if (!command.examples.empty()) text += "\nExamples:\n";
  for (const Example& example : command.examples) {
    text += "  " + example.command + "\n" + wrap("      ", example.purpose);
  }
  return text;
}

}  // namespace jvmbpf
