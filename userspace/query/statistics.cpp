#include "userspace/query/statistics.h"

#include <algorithm>

#include "userspace/profile/time_sum.h"
#include "userspace/query/thread_role.h"

namespace jvmbpf {
namespace {

using TopJavaCount = std::uint64_t TopJavaFrames::*;

TopJavaCount top_java_count(const Frame& frame) {
  if ((frame.flags & (kFrameUnnamed | kFrameImprecise | kFrameMayHideInlined)) != 0) {
    return &TopJavaFrames::unknown;
  }
  return (frame.flags & kFrameInferred) != 0 ? &TopJavaFrames::inferred : &TopJavaFrames::recorded;
}

struct StackTraits {
  bool unnamed = false;
  bool imprecise = false;
  bool in_kernel = false;
  bool collecting = false;
  TopJavaCount top_java = nullptr;
};

std::vector<StackTraits> traits_of_stacks(const Profile& profile) {
  std::vector<StackTraits> traits(profile.stacks.size());
  const std::vector<std::uint8_t> collecting = collecting_stacks(profile);
  std::vector<StackTraits> by_frame(profile.frames.size());
  for (std::uint32_t id = 0; id < by_frame.size(); ++id) {
    const Frame frame = profile.frames[FrameId{id}];
    by_frame[id] = {.unnamed = (frame.flags & kFrameUnnamed) != 0,
                    .imprecise = (frame.flags & kFrameImprecise) != 0,
                    .in_kernel = frame.kind == FrameKind::kKernel,
                    .top_java = is_java_frame(frame.kind) ? top_java_count(frame) : nullptr};
  }
  for (std::size_t i = 1; i < traits.size(); ++i) {
    const StackTraits& leaf = by_frame[raw(profile.stacks[i].frame)];
    const StackTraits& caller = traits[raw(profile.stacks[i].parent)];
    // An interrupt's frames lie on top of the imprecise one.
    traits[i] = {.unnamed = caller.unnamed || leaf.unnamed,
                 .imprecise = caller.imprecise || leaf.imprecise,
                 .in_kernel = leaf.in_kernel,
                 .collecting = collecting[i] != 0,
                 .top_java = leaf.top_java != nullptr ? leaf.top_java : caller.top_java};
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
  if (stack.top_java != nullptr) quality.top_java.*stack.top_java += sample.count;
}

std::uint64_t& part_of_split(CpuSplit& split, ThreadRole role, const StackTraits& stack) {
  if (role == ThreadRole::kGc || stack.collecting) return split.gc;
  if (role == ThreadRole::kCompiler) return split.compiler;
  return stack.in_kernel ? split.kernel : split.application;
}

void add_gauges(Statistics& statistics, const Selection& selection) {
  for (const Gauge& gauge : selection.timeline->gauges) {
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

Statistics compute_statistics(const Selection& selection) {
  const Profile& profile = selection.profile;
  // Hiding the collector's or the kernel's frames doesn't make their time the application's.
  if (!profile.reshaped.empty() && !selection.is_as_recorded)
    return compute_statistics(selection.as_recorded());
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
    auto& process = statistics.processes[raw(profile.process_of(*sample))];
    process.total += selection.value(*sample);
    part_of_split(process.split, *role, stack) += selection.value(*sample);
    add_to_quality(process.quality, profile, *sample, stack);
    add_to_quality(statistics.quality, profile, *sample, stack);
  }
  add_gauges(statistics, selection);
  share_throttled_time(statistics.processes, profile);
  std::erase_if(statistics.processes,
                [](const auto& each) { return each.quality.samples == 0 && each.total == 0; });
  std::ranges::stable_sort(statistics.processes, std::greater{}, &ProcessStatistics::total);
  return statistics;
}

}  // namespace jvmbpf
