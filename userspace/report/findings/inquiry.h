#pragma once

// What a rule of findings.cpp gets to see.

#include <string>
#include <string_view>
#include <vector>

#include "userspace/report/findings.h"
#include "userspace/report/statistics.h"

namespace jvmbpf {

// One process with selected samples.
struct Suspect {
  const Profile& profile;
  const Selection& selection;
  const Process& process;
  ProcessStatistics statistics;
  std::vector<const Sample*> samples;
  // All its samples' weight in the range: a filter must not inflate the share of what it keeps.
  std::uint64_t whole;

  // Whether `part` is at least that share of `whole`, in a process busy enough for it to matter.
  [[nodiscard]] bool spends(std::uint64_t part, double share) const;
  // "WHAT takes 20.0% of shop.Main (4711)". The evidence is the start of a sentence.
  [[nodiscard]] Finding finding(std::string rule, std::string_view what, std::uint64_t part) const;
};

struct Inquiry {
  const Profile& profile;
  const Selection& selection;     // In the event's unit, whatever --count says.
  std::vector<Suspect> suspects;  // The busiest first.
};

Inquiry open_inquiry(const Profile& profile, const Selection& selection);

// Stacks with a frame that matches a pattern.
class MarkedStacks {
 public:
  MarkedStacks(const Profile& profile, const std::string& pattern);
  [[nodiscard]] std::uint64_t weight_in(const std::vector<const Sample*>& samples) const;

 private:
  std::vector<bool> marked_;
};

// A pattern that matches only `text`.
std::string literal_pattern(std::string_view text);

}  // namespace jvmbpf
