#pragma once

#include <string>
#include <vector>

#include "userspace/cli/command.h"
#include "userspace/query/view.h"
#include "userspace/views/format_table.h"

namespace jvmbpf {

// The VIEW options, for every command that shows a profile.
struct ViewArguments {
  View view;  // Its `by` is the command's default.
  std::string by;
  std::string only;
  std::string slower_than;
  std::vector<std::string> where;

  // They point into this object.
  std::vector<Option> options();
  std::vector<Option> frame_options();  // Those of them that choose and reshape frames.
  [[nodiscard]] Result<View> parse() const;
};

}  // namespace jvmbpf
