#pragma once

// A command describes itself once; parsing, --help, the man page and completions follow from that.

#include <functional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/result.h"

namespace jvmbpf {

struct Option {
  std::string names;  // "-o,--output".
  // "TIME"; empty for a flag. FILE and DIR complete to paths.
  std::string value_name;
  std::string help;
  // A flag, a value (the last one counts), or a value that may be repeated.
  std::variant<bool*, std::string*, std::vector<std::string>*> target;
  std::vector<std::string> choices{};  // If any, the only values allowed.
};

struct Example {
  std::string command;
  std::string purpose;
};

struct Command {
  std::string name;
  std::string usage;        // What follows the name: "[INPUT] [--json]".
  std::string summary;      // One line, with no full stop.
  std::string description;  // Paragraphs, separated by "\n". They are wrapped for display.
  std::vector<Option> options;
  // Takes the words that are not options. With none, such words are an error.
  std::vector<std::string>* operands = nullptr;
  // The operands are `[--] COMMAND...`: from the first one on, nothing is an option of ours.
  bool operands_are_command = false;
  std::vector<Example> examples;
  // Gives the exit status. It owns what the pointers above point to, by a captured shared_ptr.
  std::function<Result<int>()> run;
};

// Every command, in the order of --help.
std::vector<Command> all_commands();

// Stores the words after the command's name in its options and operands. False if they ask for
// help.
Result<bool> parse_arguments(const Command& command, const std::vector<std::string>& words);

// Prints "jvmbpf: MESSAGE" on standard error, as one harmless line.
void print_message(std::string_view message);

}  // namespace jvmbpf
