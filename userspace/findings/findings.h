#pragma once

#include <optional>
#include <string>
#include <vector>

#include "userspace/query/selection.h"

namespace jvmbpf {

// Something that an expert would point out. Its text holds names that others control.
struct Finding {
  std::string rule;  // As docs/findings.md lists them.
  std::string title;
  std::string evidence;
  std::string advice;
  std::string site;         // The user's frame, as "shop.Cart.total:12". Empty if none is known.
  double share = 0;         // How much it weighs, from 0 to 1.
  Nanos cost = 0;           // Of threads' time, if that can be told.
  bool is_symptom = false;  // Which another finding may explain.
  std::vector<std::string_view> explains;  // Rules whose findings it can be the cause of.
  bool is_one_per_process = false;  // Several kinds of data can show it, and the costliest stays.

  // The stacks that show it: those that meet all of these. Patterns mean the same in RE2 and
  // JavaScript.
  std::string event;  // A rule that leaves it empty means the one that it looks at.
  Pid pid{};
  std::optional<Pid> tid;
  std::string thread_pattern;  // Empty for any thread.
  std::string frame_pattern;   // Empty for any stack.
  std::optional<ThreadState> state;
  bool follows = false;  // They say more with `--follow`.

  // What the JVM's timeline shows has spans as its evidence, and may have no stacks.
  std::string span_kind;          // As Span::kind, or empty.
  std::optional<TimeRange> time;  // Of the worst of them, in the profile's time.

  // False where a setting or a gauge is all the evidence.
  bool has_stacks = true;
};

// Of the event that `-e` names, or else of all. Causes come before symptoms, the costliest first.
std::vector<Finding> find_findings(const Selection& selection);

// The `report` options that select the finding's stacks or its time, quoted for a shell. Empty if
// there is nothing to select.
std::string view_options_of(const Finding& finding, const Selection& selection);

}  // namespace jvmbpf
