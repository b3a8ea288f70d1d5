#pragma once

#include <string>
#include <vector>

#include "base/result.h"
#include "base/types.h"

namespace jvmbpf {

// What -p means by `name`: an id, a program, a main class or a jar. None is an error.
Result<std::vector<Pid>> processes_called(const std::string& name);

}  // namespace jvmbpf
