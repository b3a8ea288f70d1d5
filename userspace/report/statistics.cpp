#include "userspace/report/statistics.h"

#include <algorithm>

#include "userspace/report/thread_role.h"
#include "userspace/report/time_sum.h"

namespace jvmbpf {
namespace {

struct StackTraits {
  bool unnamed = false;
  bool imprecise = false;
  bool in_kernel = false;
  bool collecting = false;
};

std::vector<StackTraits> traits_of_stacks(const Profile& profile) {
  std::vector<StackTraits> traits(profile.stacks.size());
  const std::vector<bool> collecting = collecting_stacks(profile);
  for (std::size_t i = 1; i < traits.size(); ++i) {
    const Frame leaf = profile.frames[profile.stacks[i].frame];
    const StackTraits& caller = traits[raw(profile.stacks[i].parent)];
    // An interrupt's frames lie on top of the imprecise one.
    traits[i] = {.unnamed = caller.unnamed || (leaf.flags & kFrameUnnamed) != 0,
                 .imprecise = caller.imprecise || (leaf.flags & kFrameImprecise) != 0,
                 .in_kernel = leaf.kind == FrameKind::kKernel,
                 .collecting = collecting[i]};
  }
  return traits;
}

void add_to_quality(Quality& quality, const Profile& profile, const Sample& sample,
                    const StackTraits& stack) {
  quality.samples += sample.count;
  (sample.cut == 0 ? quality.complete : quality.cut[profile.cut_reasons[sample.cut]]) +=
      sample.count;
  if (!stack.unnamed) quality.named += sample.count;
  if (stack.imprecise) quality.imprecise += sample.count;
}

std::uint64_t& part_of_split(CpuSplit& split, ThreadRole role, const StackTraits& stack) {
  if (role == ThreadRole::kGc || stack.collecting) return split.gc;
  if (role == ThreadRole::kCompiler) return split.compiler;
  return stack.in_kernel ? split.kernel : split.application;
}

void add_gauges(Statistics& statistics, const Profile& profile, const Selection& selection) {
  for (const Gauge& gauge : profile.gauges) {
    if (!covers_reading(profile, selection, gauge.time)) continue;
    if (gauge.name == kGaugeIdle) add_time(statistics.idle, gauge.value);
    if (gauge.name == kGaugeStolen) add_time(statistics.stolen, gauge.value);
    if (gauge.name == kGaugeOutside) add_time(statistics.outside, gauge.value);
    if (gauge.name != kGaugeThrottled) continue;
    add_time(statistics.throttled, gauge.value);
    if (!gauge.process) continue;
    add_time(statistics.processes[raw(*gauge.process)].throttled, gauge.value);
  }
}

// The recorder gives each cgroup's reading for only one of its processes.
void share_throttled_time(std::vector<ProcessStatistics>& processes, const Profile& profile) {
  std::map<std::string_view, Nanos> by_cgroup;
  for (const ProcessStatistics& each : processes) {
    add_time(by_cgroup[profile.processes[raw(each.process)].cgroup], each.throttled);
  }
  for (ProcessStatistics& each : processes) {
    const std::string& cgroup = profile.processes[raw(each.process)].cgroup;
    if (!cgroup.empty()) each.throttled = by_cgroup[cgroup];
  }
}

}  // namespace

Statistics compute_statistics(const Profile& profile, const Selection& selection) {
  Statistics statistics;
  statistics.processes.resize(profile.processes.size());
  for (std::uint32_t i = 0; i < profile.processes.size(); ++i) {
    statistics.processes[i].process = ProcessId{i};
  }
  const std::vector<StackTraits> traits = traits_of_stacks(profile);
  std::vector<std::optional<ThreadRole>> roles(profile.threads.size());
  for (const Sample* sample : selection.samples) {
    const StackTraits& stack = traits[raw(sample->stack)];
    auto& role = roles[raw(sample->thread)];
    if (!role) role = thread_role(profile, sample->thread);
    auto& process = statistics.processes[raw(profile.threads[raw(sample->thread)].process)];
    process.total += selection.value(*sample);
    part_of_split(process.split, *role, stack) += selection.value(*sample);
    add_to_quality(process.quality, profile, *sample, stack);
    add_to_quality(statistics.quality, profile, *sample, stack);
  }
  add_gauges(statistics, profile, selection);
  share_throttled_time(statistics.processes, profile);
  std::erase_if(statistics.processes, [](const auto& each) { return each.quality.samples == 0; });
  std::ranges::stable_sort(statistics.processes, std::greater{}, &ProcessStatistics::total);
  return statistics;
}

}  // namespace jvmbpf
