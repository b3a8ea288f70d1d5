#pragma once

#include <optional>
#include <string>
#include <vector>

#include "userspace/query/selection.h"

namespace jvmbpf {

// Something that an expert would point out. Its text holds names that others control.
struct Finding {
  std::string rule;  // As docs/reports.md lists them.
  std::string title;
  std::string evidence;
  std::string advice;
  double share = 0;  // How much it weighs, from 0 to 1.

  // The stacks that show it: those that meet all of these. Patterns mean the same in RE2 and
  // JavaScript.
  Pid pid{};
  std::optional<Pid> tid;
  std::string thread_pattern;  // Empty for any thread.
  std::string frame_pattern;   // Empty for any stack.
};

// The weightiest first.
std::vector<Finding> find_findings(const Selection& selection);

// The `report` options that select the finding's stacks, quoted for a shell.
std::string view_options_of(const Finding& finding);

}  // namespace jvmbpf
