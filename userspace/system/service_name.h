#pragma once

#include <string>

#include "base/types.h"

namespace jvmbpf {

// What the process's environment calls its service, or "". Nothing else of it is kept.
std::string read_service_name(Pid pid);

}  // namespace jvmbpf
