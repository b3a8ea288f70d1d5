// The `exceptions` event, whose leaf frame is a class.

#include <fmt/core.h>

#include <algorithm>

#include "base/units.h"
#include "userspace/findings/rule.h"
#include "userspace/query/group.h"
#include "userspace/query/programs.h"

namespace jvmbpf {
namespace {

std::pair<std::string_view, std::uint64_t> heaviest_class(const SelectedProcess& selected) {
  const Profile& profile = selected.own.profile;
  const Selection with_stacks =
      selected.own.where([](const Sample& sample) { return sample.stack != kEmptyStack; });
  const auto classes = largest_first(group_by(with_stacks, [&](const Sample& sample) {
    return profile.frames[profile.stacks[raw(sample.stack)].frame].name;
  }));
  if (classes.empty()) return {};
  return {classes.front().key, classes.front().value};
}

}  // namespace

void find_exception_floods(const RuleInput& input, std::vector<Finding>& findings) {
  constexpr double kPerSecond = 1000;
  const Nanos duration = input.selection.duration;
  for (const SelectedProcess& selected : input.processes) {
    const auto [name, count] = heaviest_class(selected);
    if (ratio(count, std::max(duration, kSecond)) * kSecond < kPerSecond) continue;
    Finding& found = findings.emplace_back(selected.finding("exceptions", "", count));
    found.title = fmt::format("{} throws {} all the time", process_label(selected.process), name);
    found.evidence =
        fmt::format("It made at least {} in {}.", format_count(count), format_duration(duration));
    found.advice = "Each fills in a stack trace. Return a value where a failure is expected.";
    found.frame_pattern = literal_pattern(name);
  }
}

}  // namespace jvmbpf
