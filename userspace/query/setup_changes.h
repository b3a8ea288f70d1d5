#pragma once

#include <string>
#include <vector>

#include "userspace/query/selection.h"

namespace jvmbpf {

// What differs in the machine, and in the JVMs that have selected samples: a sentence each.
std::vector<std::string> setup_changes(const Selection& before, const Selection& after);

}  // namespace jvmbpf
