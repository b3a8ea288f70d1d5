// The machine has no CPU time to spare, or its hypervisor takes some.

#include <fmt/core.h>

#include <algorithm>

#include "base/units.h"
#include "userspace/findings/rule.h"

namespace jvmbpf {

void find_busy_machine(const RuleInput& input, std::vector<Finding>& findings) {
  constexpr Nanos kShortest = 10 * kSecond;  // Any machine is busy for a moment.
  constexpr double kIdleShare = 0.03, kStolenShare = 0.10;
  const Selection& selection = input.selection;
  const Profile& profile = selection.profile;
  if (selection.duration < kShortest || profile.info.cpus == 0 || input.processes.empty() ||
      std::ranges::count(selection.timeline->gauges, kGaugeIdle, &Gauge::name) == 0)
    return;
  const Statistics machine = compute_statistics(selection.emptied());
  const std::uint64_t all = profile.info.cpus * static_cast<std::uint64_t>(selection.duration);
  const std::string cpus = counted(profile.info.cpus, "CPU");
  if (ratio(machine.stolen, all) >= kStolenShare) {
    findings.push_back(
        {.rule = "stolen-cpu",
         .title = fmt::format("The hypervisor takes {} of the machine's CPU time",
                              format_percent(machine.stolen, all)),
         .evidence =
             fmt::format("Work on its {} was held back for {} in {}.", cpus,
                         format_duration(machine.stolen), format_duration(selection.duration)),
         .advice =
             "Move to dedicated CPUs, or see whether a burstable machine has used its credit.",
         .share = std::min(ratio(machine.stolen, all), 1.0),
         .cost = machine.stolen,
         .has_stacks = false});
  }
  // With waits, cpu-wait tells what it costs.
  if (ratio(machine.idle, all) >= kIdleShare || profile.event_of(Quantity::kWallTime) ||
      profile.event_of(Quantity::kOffCpuTime))
    return;
  const std::uint64_t recorded = std::min(selection.unfiltered().total, all);
  findings.push_back(
      {.rule = "busy-machine",
       .title = "The machine has no CPU time to spare",
       .evidence = fmt::format("Of its {}, {} was idle, and what was recorded had {}.", cpus,
                               format_percent(machine.idle, all), format_percent(recorded, all)),
       .advice = "-e wall shows how long threads wait for a CPU, and -a who else runs.",
       .is_symptom = true,
       .has_stacks = false});
}

}  // namespace jvmbpf
