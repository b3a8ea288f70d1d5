#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "userspace/profile/compact.h"
#include "userspace/query/view.h"

namespace jvmbpf {

// If all are `watch` directories, gives them the view's time range, so that only its files are
// read.
void move_range_into_inputs(std::vector<std::string>& inputs, View& view);

// load_profile(), with what was wrong with the input on standard error.
Result<Profile> load_and_warn(const std::vector<std::string>& inputs,
                              const std::optional<Compaction>& compaction);
// The same, made ready for the view. `may_sum` lets a long `watch` directory be summed while it is
// read, as far as the view allows.
Result<Profile> load_for_view(const std::vector<std::string>& inputs, const View& view,
                              bool may_sum);

}  // namespace jvmbpf
