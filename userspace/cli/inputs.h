#pragma once

#include <string>
#include <vector>

#include "base/result.h"
#include "userspace/profile/profile.h"
#include "userspace/profile/view.h"

namespace jvmbpf {

// If all are `watch` directories, gives them the view's time range, so that only its files are
// read.
void move_range_into_inputs(std::vector<std::string>& inputs, View& view);

// load_profile(), with what was wrong with the input on standard error.
Result<Profile> load_and_warn(const std::vector<std::string>& inputs);

}  // namespace jvmbpf
