// The only file that includes CLI11, which is slow to compile.

#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>

#include "base/usage_error.h"
#include "userspace/cli/command.h"

namespace jvmbpf {
namespace {

void add_to_parser(CLI::App& app, const Option& option) {
  if (option.names == "--config") {
    app.set_config(option.names);
    app.allow_config_extras(CLI::config_extras_mode::error);
    return;
  }
  if (auto* const* flag = std::get_if<bool*>(&option.target)) {
    app.add_flag_callback(option.names, [flag = *flag] { *flag = true; });
    return;
  }
  const auto store = [&option](const CLI::results_t& values) {
    for (const std::string& value : values) {
      const std::string name = option.names.substr(0, option.names.find(','));
      // An unset variable in a script must not turn a filter or a limit off.
      if (value.empty()) throw CLI::ValidationError{name, "its value is empty"};
      if (!option.choices.empty() && std::ranges::count(option.choices, value) == 0) {
        throw CLI::ValidationError{
            name, "'" + value + "' is not one of " + absl::StrJoin(option.choices, ", ")};
      }
    }
    if (auto* const* single = std::get_if<std::string*>(&option.target)) {
      **single = values.back();
    } else {
      *std::get<std::vector<std::string>*>(option.target) = values;
    }
    return true;
  };
  app.add_option(option.names, CLI::callback_t{store})
      ->type_name(option.value_name)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
}

// Operands are taken from the leftovers, since CLI11 would split a positional like `[ -f x ]`.
Result<void> store_operands(const Command& command, const std::vector<std::string>& leftovers) {
  bool options_ended = false;
  for (const std::string& word : leftovers) {
    if (!options_ended && word == "--") {
      options_ended = true;
      continue;
    }
    if (!options_ended && word.size() > 1 && word[0] == '-') {
      return usage_error("unknown option " + word);
    }
    if (command.operands == nullptr) return usage_error("unexpected argument '" + word + "'");
    command.operands->push_back(word);
    options_ended = options_ended || command.operands_are_command;
  }
  return {};
}

}  // namespace

Result<bool> parse_arguments(const Command& command, const std::vector<std::string>& words) {
  CLI::App app;
  app.allow_extras()->prefix_command(command.operands_are_command);
  for (const Option& option : command.options) add_to_parser(app, option);
  try {
    app.parse(std::vector<std::string>{words.rbegin(), words.rend()});
  } catch (const CLI::CallForHelp&) {
    return false;
  } catch (const CLI::FileError& error) {
    return usage_error(std::string{"--config: "} + error.what());
  } catch (const CLI::ConfigError& error) {
    return usage_error(
               "--config: " +
               absl::StrReplaceAll(error.what(), {{"INI was not able to parse", "unknown key"}}))
        .with_hint("its keys are the long options without the leading --, as in max-size = \"2G\"");
  } catch (const CLI::ParseError& error) {
    return usage_error(error.what());
  }
  TRY(store_operands(command, app.remaining()));
  return true;
}

}  // namespace jvmbpf
