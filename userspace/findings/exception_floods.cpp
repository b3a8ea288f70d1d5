// The `exceptions` event, whose leaf frame is a class.

#include <fmt/core.h>

#include <algorithm>

#include "base/units.h"
#include "userspace/findings/rule.h"
#include "userspace/profile/time_sum.h"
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

StackId outermost_constructor(const Profile& profile, StackId stack) {
  const auto name_of = [&](StackId id) {
    return profile.frames[profile.stacks[raw(id)].frame].name;
  };
  const std::string constructor = std::string{name_of(stack)} + ".<init>";
  StackId found = stack;
  for (StackId id = stack; id != kEmptyStack; id = profile.stacks[raw(id)].parent) {
    if (name_of(id) == constructor) found = id;
  }
  return found;
}

}  // namespace

void find_exception_floods(const RuleInput& input, std::vector<Finding>& findings) {
  constexpr double kPerSecond = 1000;
  constexpr double kCostOfFrame = 50;  // In nanoseconds: a count has to be ranked among times.
  const Profile& profile = input.selection.profile;
  const Nanos duration = input.selection.duration;
  for (const SelectedProcess& selected : input.processes) {
    const auto [name, count] = heaviest_class(selected);
    if (ratio(count, std::max(duration, kSecond)) * kSecond < kPerSecond) continue;
    Finding& found = findings.emplace_back(selected.finding("exceptions", "", count));
    found.title = fmt::format("{} throws {} all the time", process_label(selected.process), name);
    found.evidence =
        fmt::format("It made at least {} in {}.", format_count(count), format_duration(duration));
    const std::string_view thrown = name;
    const Selection of_class = selected.own.where([&](const Sample& each) {
      return each.stack != kEmptyStack &&
             profile.frames[profile.stacks[raw(each.stack)].frame].name == thrown;
    });
    // Its constructors are among the frames, and may be the user's.
    StackWeights calls;
    double frames = 0;
    for (const auto& [stack, weight] : weights_by_stack(of_class)) {
      calls[outermost_constructor(profile, stack)] += weight;
      frames += weight * static_cast<double>(profile.frames_of(stack).size());
    }
    const CallSite site = heaviest_caller(profile, input.own_code, calls);
    found.evidence += site.sentence();
    found.site = site.text;
    found.cost =
        static_cast<Nanos>(std::min(frames * kCostOfFrame, static_cast<double>(kMostTime)));
    found.explains = {"stack-traces"};
    found.advice = "Each fills in a stack trace. Return a value where a failure is expected.";
    found.frame_pattern = literal_pattern(name);
  }
}

}  // namespace jvmbpf
