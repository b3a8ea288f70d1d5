#pragma once

#include <string>
#include <string_view>

#include "base/fd.h"
#include "base/result.h"

namespace jvmbpf {

// The agent's shared library.
std::string_view agent_library();

// What that agent calls its shared memory of that name.
std::string tagged_name(std::string_view name);

// Makes a new file. Never writes over one, which would crash any JVM that has it mapped.
Result<void> create_agent_file(const Fd& directory, const std::string& name, unsigned mode);

// Puts libjvmbpf-agent.so into `directory`, for -agentpath, and returns its absolute path.
Result<std::string> install_agent(const std::string& directory);
// The Java API's jvmbpf.jar, and a copy of this program for the jar and the library to run.
Result<void> install_jar_and_program(const std::string& directory);

}  // namespace jvmbpf
