#pragma once

#include <string>
#include <vector>

#include "userspace/cli/command.h"

namespace jvmbpf {

constexpr const char* kProgramSummary =
    "a whole-machine profiler for Linux that understands the JVM";

std::string program_help(const std::vector<Command>& commands);
std::string command_help(const Command& command);

std::vector<std::string> spellings_of(const Option& option);  // {"-o", "--output"}.
std::string synopsis_of(const Option& option);                // "-o, --output FILE".
std::string explanation_of(const Option& option);             // Its help, and its choices.

}  // namespace jvmbpf
