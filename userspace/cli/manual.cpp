#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>

#include "userspace/cli/commands.h"
#include "userspace/cli/help.h"
#include "userspace/formats/output.h"

namespace jvmbpf {
namespace {

// A zero-width character keeps a leading dot or quote from being read as a request.
std::string to_roff(const std::string& text) {
  return "\\&" + absl::StrReplaceAll(text, {{"\\", "\\e"},
                                            {"-", "\\-"},
                                            {"'", "\\(aq"},
                                            {"`", "\\(ga"},
                                            {"^", "\\(ha"},
                                            {"\n", "\n.PP\n\\&"}});
}

Result<void> write_manual(Output& out) {
  out.print(".TH JVMBPF 1 \"\" \"jvmbpf {}\"\n.nh\n.ad l\n", JVMBPF_VERSION);
  out.print(".SH NAME\njvmbpf \\- {}\n.SH SYNOPSIS\n", kProgramSummary);
  const std::vector<Command> commands = all_commands();
  for (const Command& command : commands) {
    out.print(".B jvmbpf {}\n{}\n.br\n", command.name, to_roff(command.usage));
  }
  for (const Command& command : commands) {
    out.print(".SH JVMBPF {}\n{}\n", absl::AsciiStrToUpper(command.name),
              to_roff(command.summary + ".\n" + command.description));
    for (const Option& option : command.options) {
      out.print(".TP\n\\fB{}\\fR\n{}\n", to_roff(synopsis_of(option)),
                to_roff(explanation_of(option)));
    }
    if (!command.examples.empty()) out.write(".SS Examples\n");
    for (const Example& example : command.examples) {
      out.print(".TP\n{}\n{}\n", to_roff(example.command), to_roff(example.purpose));
    }
  }
  out.write(
      ".SH EXIT STATUS\n0 for success, 1 for a failure, 2 for a wrong call, or the status of the "
      "recorded COMMAND (128 + N for a signal).\n");
  return {};
}

}  // namespace

Command manual_command() {
  return {.name = "man",
          .summary = "Print the manual page",
          .description = "The page is in roff, and covers every command.",
          .examples = {{"jvmbpf man | man -l -", "Read it."}},
          .run = []() -> Result<int> {
            TRY(write_to_path("-", write_manual));
            return 0;
          }};
}

}  // namespace jvmbpf
