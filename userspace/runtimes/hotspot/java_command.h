#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/types.h"

namespace jvmbpf {

// Gives the text of an @argument file, by the path that the command line has for it.
using ArgumentFileReader = std::function<std::optional<std::string>(const std::string&)>;

// "shop.Main" or "shop.jar", from the NUL-separated words of a `java` command. Nothing for any
// other program.
std::optional<std::string> main_class_or_jar(std::string_view cmdline,
                                             const ArgumentFileReader& read_argument_file = {});

// The same for a live process, with its argument files.
std::optional<std::string> main_class_or_jar(Pid pid);

}  // namespace jvmbpf
