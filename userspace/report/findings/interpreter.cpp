#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/units.h"
#include "userspace/report/findings/inquiry.h"

namespace jvmbpf {
namespace {

// Counts the methods that are still interpreted in the later half: the others were warming up.
std::optional<Finding> stuck_in_interpreter(const Suspect& suspect) {
  constexpr double kInterpreterShare = 0.10;
  constexpr double kHotMethodShare = 0.01;
  std::map<std::string_view, std::pair<std::uint64_t, std::uint64_t>> methods;  // All, and late.
  const Nanos middle = suspect.samples[suspect.samples.size() / 2]->time;
  for (const Sample* sample : suspect.samples) {
    if (sample->stack == kEmptyStack) continue;
    const Frame leaf = suspect.profile.frames[suspect.profile.stacks[raw(sample->stack)].frame];
    if (leaf.kind != FrameKind::kInterpreted || (leaf.flags & kFrameNativeMethod) != 0) continue;
    methods[leaf.name].first += sample->weight;
    if (sample->time >= middle) methods[leaf.name].second += sample->weight;
  }
  std::uint64_t stuck = 0;
  std::pair<std::uint64_t, std::string_view> hottest;
  for (const auto& [name, weights] : methods) {
    if (!suspect.spends(2 * weights.second, kHotMethodShare)) continue;
    stuck += std::min(weights.first, 2 * weights.second);
    hottest = std::max(hottest, {weights.first, name});
  }
  if (!suspect.spends(stuck, kInterpreterShare)) return std::nullopt;
  Finding found = suspect.finding("interpreter", "Hot code in the interpreter", stuck);
  found.evidence += fmt::format(" went to methods that stayed interpreted, above all {} ({}).",
                                hottest.second, format_percent(hottest.first, suspect.whole));
  const auto& jvm = suspect.process.jvm;
  found.advice = jvm && std::ranges::count(jvm->flags, "-Xint") > 0
                     ? "Remove -Xint, which turns the JIT compiler off."
                     : "The JIT compiler skips a method of over 8,000 bytes of bytecode or one "
                       "that -XX:CompileCommand excludes, and stops when the code cache is full.";
  found.frame_pattern = literal_pattern(hottest.second);
  return found;
}

}  // namespace

void find_interpreted_code(const Inquiry& inquiry, std::vector<Finding>& findings) {
  for (const Suspect& suspect : inquiry.suspects) {
    if (auto found = stuck_in_interpreter(suspect)) findings.push_back(std::move(*found));
  }
}

}  // namespace jvmbpf
