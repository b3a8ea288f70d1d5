#pragma once

#include <string>
#include <vector>

#include "userspace/profile/selection.h"

namespace jvmbpf {

// What differs in the machine, and in the JVMs that have selected samples: a sentence each.
std::vector<std::string> setup_changes(const Profile& before, const Selection& before_selection,
                                       const Profile& after, const Selection& after_selection);

}  // namespace jvmbpf
