#pragma once

#include <string>
#include <vector>

#include "userspace/cli/command.h"
#include "userspace/profile/view.h"
#include "userspace/report/formats.h"

namespace jvmbpf {

// The VIEW options, for every command that shows a profile.
struct ViewArguments {
  View view;  // Its `by` is the command's default.
  std::string by;
  std::string slower_than;
  std::vector<std::string> where;

  // They point into this object.
  std::vector<Option> options();
  [[nodiscard]] Result<View> parse() const;
};

// If all are `watch` directories, gives them the view's time range, so that only its files are
// read.
void move_range_into_inputs(std::vector<std::string>& inputs, View& view);

// load_profile(), with what was wrong with the input on standard error.
Result<Profile> load_and_warn(const std::vector<std::string>& inputs);

}  // namespace jvmbpf
