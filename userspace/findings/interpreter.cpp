#include <fmt/core.h>

#include <algorithm>

#include "base/units.h"
#include "userspace/findings/rule.h"
#include "userspace/query/group.h"

namespace jvmbpf {
namespace {

// By StackId.
std::vector<bool> stacks_that_end_interpreted(const Profile& profile) {
  std::vector<bool> by_frame(profile.frames.size());
  for (std::uint32_t id = 0; id < by_frame.size(); ++id) {
    by_frame[id] = is_interpreted(profile.frames[FrameId{id}]);
  }
  std::vector<bool> by_stack(profile.stacks.size());
  for (std::size_t id = 1; id < by_stack.size(); ++id) {
    by_stack[id] = by_frame[raw(profile.stacks[id].frame)];
  }
  return by_stack;
}

// Counts the methods that are still interpreted in the later half: the others were warming up.
std::optional<Finding> stuck_in_interpreter(const SelectedProcess& selected,
                                            const std::vector<bool>& ends_interpreted) {
  constexpr double kInterpreterShare = 0.10;
  constexpr double kHotMethodShare = 0.01;
  const Profile& profile = selected.own.profile;
  const Sample& median = *selected.own.samples[selected.own.samples.size() / 2];
  const Nanos middle = median.time + median.duration / 2;
  const Selection interpreted =
      selected.own.where([&](const Sample& sample) { return ends_interpreted[raw(sample.stack)]; });
  const auto leaf_and_lateness = [&](const Sample& sample) {
    return std::pair{profile.stacks[raw(sample.stack)].frame, sample.end() >= middle};
  };
  struct Weights {
    std::uint64_t total = 0, late = 0;
  };
  std::map<std::string_view, Weights> methods;
  for (const auto& group : group_by(interpreted, leaf_and_lateness)) {
    Weights& method = methods[profile.frames[group.key.first].name];
    method.total += group.value;
    if (group.key.second) method.late += group.value;
  }
  std::uint64_t stuck = 0;
  std::pair<std::uint64_t, std::string_view> hottest;
  for (const auto& [name, method] : methods) {
    if (!selected.spends(2 * method.late, kHotMethodShare)) continue;
    stuck += std::min(method.total, 2 * method.late);
    hottest = std::max(hottest, {method.total, name});
  }
  if (!selected.spends(stuck, kInterpreterShare)) return std::nullopt;
  Finding found = selected.finding("interpreter", "Hot code in the interpreter", stuck);
  found.evidence += fmt::format(" went to methods that stayed interpreted, above all {} ({}).",
                                hottest.second, format_percent(hottest.first, selected.whole));
  const auto& jvm = selected.process.jvm;
  found.advice = jvm && std::ranges::count(jvm->flags, "-Xint") > 0
                     ? "Remove -Xint, which turns the JIT compiler off."
                     : "The JIT compiler skips a method of over 8,000 bytes of bytecode or one "
                       "that -XX:CompileCommand excludes, and stops when the code cache is full.";
  found.site = with_usual_line(profile, hottest.second, weights_by_stack(interpreted));
  found.frame_pattern = literal_pattern(hottest.second);
  return found;
}

}  // namespace

void find_interpreted_code(const RuleInput& input, std::vector<Finding>& findings) {
  const std::vector<bool> stacks = stacks_that_end_interpreted(input.selection.profile);
  for (const SelectedProcess& selected : input.processes) {
    if (auto found = stuck_in_interpreter(selected, stacks)) findings.push_back(std::move(*found));
  }
}

}  // namespace jvmbpf
