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
  double share = 0;         // How much it weighs, from 0 to 1.
  Nanos cost = 0;           // Of threads' time, if that can be told.
  bool is_symptom = false;  // Which another finding may explain.

  // The stacks that show it: those that meet all of these. Patterns mean the same in RE2 and
  // JavaScript.
  std::string event;  // A rule that leaves it empty means the one that it looks at.
  Pid pid{};
  std::optional<Pid> tid;
  std::string thread_pattern;  // Empty for any thread.
  std::string frame_pattern;   // Empty for any stack.
  bool follows = false;        // They say more with `--follow`.
};

// Of the event that `-e` names, or else of all. Causes come before symptoms, the costliest first.
std::vector<Finding> find_findings(const Selection& selection);

// The `report` options that select the finding's stacks, quoted for a shell.
std::string view_options_of(const Finding& finding, const Selection& selection);

}  // namespace jvmbpf
