#include <fmt/core.h>

#include "userspace/findings/rule.h"

namespace jvmbpf {
namespace {

// With a fast source, clock_gettime enters the kernel only for clocks of CPU time.
std::string slow_clock_pattern(const std::string& source) {
  const bool slow = source == "hpet" || source == "acpi_pm" || source == "xen" || source == "pit";
  return fmt::format("^(read_hpet|acpi_pm_read.*|pit_read{})$",
                     slow ? "|.*sys_clock_gettime|.*sys_gettimeofday" : "");
}

}  // namespace

void find_slow_clock(const RuleInput& input, std::vector<Finding>& findings) {
  constexpr double kShare = 0.02;
  const std::string& source = input.selection.profile.info.clock_source;
  const std::string pattern = slow_clock_pattern(source);
  const MarkedStacks stacks{input.selection.profile, pattern};
  for (const SelectedProcess& selected : input.processes) {
    const std::uint64_t weight = stacks.weight_in(selected.own);
    if (!selected.spends(weight, kShare)) continue;
    Finding& found =
        findings.emplace_back(selected.finding("clock-source", "Reading a slow clock", weight));
    found.evidence += " went to reading the time in the kernel" +
                      (source.empty() ? "." : ", whose clock source is " + source + ".");
    found.advice =
        "Use tsc if /sys/devices/system/clocksource/clocksource0/available_clocksource lists it.";
    found.frame_pattern = pattern;
    const CallSite site =
        input.caller_of(selected.own.where([&](const Sample& each) { return stacks.has(each); }));
    found.evidence += site.sentence();
    found.site = site.text;
  }
}

}  // namespace jvmbpf
