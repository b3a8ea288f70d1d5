#pragma once

#include <string>
#include <string_view>

namespace jvmbpf {

// As "db.password" or "--api-key" does.
bool names_a_secret(std::string_view name);

// "-Ddb.password=***", for one word of a command line. Also hides secrets within a value: in a URL,
// an agent's options, JSON, a header or a nested command. Errs towards hiding.
std::string mask_secrets(std::string_view option);

}  // namespace jvmbpf
