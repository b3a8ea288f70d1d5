#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include <memory>

#include "base/usage_error.h"
#include "userspace/cli/commands.h"
#include "userspace/cli/help.h"
#include "userspace/formats/output.h"

namespace jvmbpf {
namespace {

Result<void> write_bash_completion(Output& out) {
  out.write(
      "_jvmbpf() {\n"
      "  local word=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD-1]} words=\n"
      "  [[ $word == = ]] && word=\n"
      "  [[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD-2]}\n"
      "  case $COMP_CWORD,${COMP_WORDS[1]},$previous,$word in\n");
  const std::vector<Command> commands = all_commands();
  out.write("    1,*) words='");
  for (const Command& command : commands) out.print("{} ", command.name);
  out.write("--help --version' ;;\n");
  for (const Command& command : commands) {
    std::string flags;
    for (const Option& option : command.options) {
      for (const std::string& spelling : spellings_of(option)) {
        flags += spelling + " ";
        if (option.value_name.empty()) continue;
        out.print("    *,{},{},*) words='{}' ;;\n", command.name, spelling,
                  absl::StrJoin(option.choices, " "));
      }
    }
    out.print("    *,{},*,-*) words='{}--help' ;;\n", command.name, flags);
  }
  out.write(
      "  esac\n"
      "  mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$word\")\n"
      "}\n"
      "complete -o default -F _jvmbpf jvmbpf\n");
  return {};
}

// For use between single quotes and brackets.
std::string to_zsh_text(const std::string& text) {
  return absl::StrReplaceAll(text, {{"'", "'\\''"}, {"[", "\\["}, {"]", "\\]"}, {":", "\\:"}});
}

std::string zsh_value_of(const Option& option) {
  if (option.value_name.empty()) return "";
  std::string action = " ";
  if (option.value_name == "FILE" || option.value_name == "DIR|JAR") action = "_files";
  if (option.value_name == "DIR") action = "_files -/";
  if (!option.choices.empty()) action = "(" + absl::StrJoin(option.choices, " ") + ")";
  return ":" + to_zsh_text(option.value_name) + ":" + action;
}

Result<void> write_zsh_completion(Output& out) {
  const std::vector<Command> commands = all_commands();
  out.write("#compdef jvmbpf\n_jvmbpf() {\n  if (( CURRENT == 2 )); then\n    local -a names=(\n");
  for (const Command& command : commands) {
    out.print("      '{}:{}'\n", command.name, to_zsh_text(command.summary));
  }
  out.write(
      "    )\n    _describe command names\n    return\n  fi\n"
      "  shift words\n  (( CURRENT-- ))\n  case $words[1] in\n");
  for (const Command& command : commands) {
    out.print("    {}) _arguments -S '--help[Show help]'", command.name);
    for (const Option& option : command.options) {
      const bool repeats = std::holds_alternative<std::vector<std::string>*>(option.target);
      for (const std::string& spelling : spellings_of(option)) {
        const bool joins = spelling.starts_with("--") && !option.value_name.empty();
        out.print(" \\\n      '{}{}{}[{}]{}'", repeats ? "*" : "", spelling, joins ? "=" : "",
                  to_zsh_text(option.help), zsh_value_of(option));
      }
    }
    if (command.operands != nullptr) {
      out.write(command.operands_are_command ? " '*::command:_normal'" : " '*:input:_files'");
    }
    out.write(" ;;\n");
  }
  out.write(
      "  esac\n}\n"
      "if [[ $funcstack[1] == _jvmbpf ]]; then _jvmbpf \"$@\"; else compdef _jvmbpf jvmbpf; fi\n");
  return {};
}

}  // namespace

Command completion_command() {
  auto shell = std::make_shared<std::vector<std::string>>();
  return {.name = "completion",
          .usage = "bash|zsh",
          .summary = "Print a shell's completion script",
          .description = "It completes commands, options and their values.",
          .operands = shell.get(),
          .examples = {{"source <(jvmbpf completion bash)", "Turn completion on in this shell."}},
          .run = [shell]() -> Result<int> {
            const std::string name = absl::StrJoin(*shell, " ");
            if (name != "bash" && name != "zsh") return usage_error("name a shell: bash or zsh");
            TRY(write_to_path("-", name == "bash" ? write_bash_completion : write_zsh_completion));
            return 0;
          }};
}

}  // namespace jvmbpf
