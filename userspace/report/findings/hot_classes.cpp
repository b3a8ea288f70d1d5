// The `lock` and `exceptions` events, whose leaf frame is a class.

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/units.h"
#include "userspace/report/findings/inquiry.h"
#include "userspace/report/text_parts.h"

namespace jvmbpf {
namespace {

std::pair<std::string_view, std::uint64_t> heaviest_class(const Suspect& suspect) {
  std::map<std::string_view, std::uint64_t> weights;
  for (const Sample* sample : suspect.samples) {
    if (sample->stack == kEmptyStack) continue;
    const FrameId leaf = suspect.profile.stacks[raw(sample->stack)].frame;
    weights[suspect.profile.frames[leaf].name] += sample->weight;
  }
  if (weights.empty()) return {};
  return *std::ranges::max_element(weights, {}, [](const auto& each) { return each.second; });
}

}  // namespace

void find_contention(const Inquiry& inquiry, std::vector<Finding>& findings) {
  constexpr double kShareOfOneThread = 0.10;
  const Nanos duration = inquiry.selection.duration;
  for (const Suspect& suspect : inquiry.suspects) {
    const auto [name, waited] = heaviest_class(suspect);
    if (ratio(waited, duration) < kShareOfOneThread) continue;
    Finding& found = findings.emplace_back(suspect.finding("contention", "", waited));
    found.title = fmt::format("Threads of {} wait for {}", process_label(suspect.process), name);
    found.evidence = fmt::format("They waited for {} in {}.", format_value(waited, "ns"),
                                 format_duration(duration));
    found.advice = "Hold the lock for less time, or split it.";
    found.frame_pattern = literal_pattern(name);
  }
}

void find_exception_floods(const Inquiry& inquiry, std::vector<Finding>& findings) {
  constexpr double kPerSecond = 1000;
  const Nanos duration = inquiry.selection.duration;
  for (const Suspect& suspect : inquiry.suspects) {
    const auto [name, count] = heaviest_class(suspect);
    if (ratio(count, std::max(duration, kSecond)) * kSecond < kPerSecond) continue;
    Finding& found = findings.emplace_back(suspect.finding("exceptions", "", count));
    found.title = fmt::format("{} throws {} all the time", process_label(suspect.process), name);
    found.evidence =
        fmt::format("It made {} in {}.", format_count(count), format_duration(duration));
    found.advice = "Each fills in a stack trace. Return a value where a failure is expected.";
    found.frame_pattern = literal_pattern(name);
  }
}

}  // namespace jvmbpf
