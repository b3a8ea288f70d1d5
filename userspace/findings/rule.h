#pragma once

// What a rule of findings.cpp gets to see.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "userspace/findings/findings.h"
#include "userspace/query/statistics.h"

namespace jvmbpf {

// One process with selected samples.
struct SelectedProcess {
  const Process& process;
  Selection own;  // Its part of the selection.
  ProcessStatistics statistics;
  // All its samples' weight in the range: a filter must not inflate the share of what it keeps.
  std::uint64_t whole;
  std::uint64_t selected_total;  // Of all processes.

  // Whether `part` is at least that share of `whole`, in a process busy enough for it to matter.
  [[nodiscard]] bool spends(std::uint64_t part, double share) const;
  // "WHAT takes 20.0% of shop.Main (4711)". The evidence is the start of a sentence.
  [[nodiscard]] Finding finding(std::string rule, std::string_view what, std::uint64_t part) const;
};

struct RuleInput {
  const Selection& selection;              // In the event's unit, whatever --count says.
  std::vector<SelectedProcess> processes;  // The busiest first.
};

RuleInput rule_input(const Selection& selection);

// Stacks with a frame that matches a pattern.
class MarkedStacks {
 public:
  MarkedStacks(const Profile& profile, const std::string& pattern);
  [[nodiscard]] std::uint64_t weight_in(const Selection& selection) const;

 private:
  std::vector<std::uint8_t> marked_;
};

// A pattern that matches only `text`.
std::string literal_pattern(std::string_view text);

}  // namespace jvmbpf
