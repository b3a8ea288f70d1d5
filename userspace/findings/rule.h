#pragma once

// What a rule of findings.cpp gets to see.

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "userspace/findings/call_site.h"
#include "userspace/findings/findings.h"
#include "userspace/query/main_code.h"
#include "userspace/query/statistics.h"
#include "userspace/query/thread_history.h"

namespace jvmbpf {

// Its text has the method's line.
struct FoundCode : MainCode::Found {
  std::string site;  // "shop.Db.query:12".

  // A sentence to add to a lock's evidence. Empty if no code was found.
  [[nodiscard]] std::string as_holder() const;
};

// One process with selected samples.
struct SelectedProcess {
  const Process& process;
  Selection own;  // Its part of the selection.
  ProcessStatistics statistics;
  // All its samples' weight in the range: a filter must not inflate the share of what it keeps.
  std::uint64_t whole;
  std::uint64_t selected_total;  // Of all processes.
  bool is_cpu_time;

  // Whether `part` is at least that share of `whole`, in a process busy enough for it to matter.
  [[nodiscard]] bool spends(std::uint64_t part, double share) const;
  // "WHAT takes 20.0% of shop.Main (4711)". The evidence is the start of a sentence.
  [[nodiscard]] Finding finding(std::string rule, std::string_view what, std::uint64_t part) const;
};

class RuleInput {
 public:
  // `only_running` leaves the waits out, also of each process's whole.
  RuleInput(const Selection& selection, bool only_running);

  [[nodiscard]] const ThreadHistory& history() const;
  // The code that most of them are in.
  [[nodiscard]] FoundCode main_code(const StackWeights& stacks) const;
  [[nodiscard]] FoundCode code_of(const Selection& samples) const;
  // What the threads that they waited for did meanwhile, but for samples that `leaves_out` names.
  [[nodiscard]] FoundCode code_of_wakers(
      const Selection& waits, const std::function<bool(const Sample&)>& leaves_out) const;
  // Who called most of their leaves.
  [[nodiscard]] CallSite caller_of(const Selection& samples) const;

  const Selection& selection;              // In the event's unit, whatever --count says.
  std::vector<SelectedProcess> processes;  // The busiest first.
  OwnCode own_code;

 private:
  mutable std::optional<ThreadHistory> history_;
};

// "for 7.50 s in 3.00 s".
std::string describe_waiting(const Selection& waits);
Nanos as_cost(std::uint64_t time);
Nanos share_of(Nanos cost, double share);

Selection in_state(const Selection& selection, ThreadState state);
// The same view of `cpu`, or else of what ran in `wall`. Empty if neither was recorded.
Selection cpu_time_of(const Selection& selection);
StackWeights weights_by_stack(const Selection& selection);

bool waits_for_lock(const Profile& profile, const Sample& sample);
bool is_interpreted(const Frame& frame);

constexpr const char* kCarrierPattern = R"(^java\.lang\.VirtualThread\.runContinuation$)";

// Stacks with a frame that matches a pattern.
class MarkedStacks {
 public:
  MarkedStacks(const Profile& profile, const std::string& pattern);
  [[nodiscard]] bool has(const Sample& sample) const { return marked_[raw(sample.stack)] != 0; }
  [[nodiscard]] std::uint64_t weight_in(const Selection& selection) const;

 private:
  std::vector<std::uint8_t> marked_;
};

// A pattern that matches only `text`.
std::string literal_pattern(std::string_view text);

}  // namespace jvmbpf
