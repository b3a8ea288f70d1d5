// Python's threads take turns.

#include <fmt/core.h>

#include "base/units.h"
#include "userspace/findings/rule.h"
#include "userspace/query/programs.h"

namespace jvmbpf {

void find_gil_waits(const RuleInput& input, std::vector<Finding>& findings) {
  constexpr double kLeastShare = 0.10;  // Of one thread's time.
  const std::string pattern = literal_pattern(kGilFrame);
  const MarkedStacks at_gil{input.selection.profile, pattern};
  for (const SelectedProcess& selected : input.processes) {
    const Selection waits = selected.own.where([&](const Sample& each) {
      return each.state == ThreadState::kSleeping && at_gil.has(each);
    });
    if (ratio(waits.total, waits.duration) < kLeastShare) continue;
    Finding found = selected.finding("gil", "", waits.total);
    found.title = fmt::format("Threads of {} wait for the GIL", process_label(selected.process));
    found.evidence = "They waited " + describe_waiting(waits) + ".";
    const FoundCode held_by =
        input.code_of_wakers(waits, [&](const Sample& each) { return at_gil.has(each); });
    found.evidence += held_by.as_holder();
    found.site = held_by.site;
    found.advice = "Move that work to other processes, or to native code that releases the GIL.";
    found.frame_pattern = pattern;
    found.follows = true;
    found.explains = {"thread-switches"};
    findings.push_back(std::move(found));
  }
}

}  // namespace jvmbpf
