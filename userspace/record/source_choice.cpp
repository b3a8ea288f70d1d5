#include "userspace/record/source_choice.h"

#include <unistd.h>

#include <algorithm>
#include <bit>

#include "base/served_mappings.h"
#include "symbolizer/unwind/replay_folder.h"
#include "userspace/runtimes/hotspot/timers/timer_source.h"
#include "userspace/sources/sampler_choice.h"
#include "userspace/system/kernel_support.h"
#include "userspace/system/mapping_counts.h"

namespace jvmbpf {
namespace {

// Room for two seconds of samples a hundred frames deep, and the stack copies of a start.
std::uint32_t ring_bytes_for(std::uint32_t frequency, bool has_bursts) {
  const auto cpus = static_cast<std::uint64_t>(::sysconf(_SC_NPROCESSORS_ONLN));
  const std::uint64_t wanted = frequency * cpus * 4096;
  const std::uint64_t least = has_bursts ? 32 << 20 : 4 << 20;
  return static_cast<std::uint32_t>(
      std::bit_ceil(std::clamp<std::uint64_t>(wanted, least, 128 << 20)));
}

Result<std::unique_ptr<Source>> open_sampler(const RecordOptions& options, const EventPlan& events,
                                             Target& target) {
  use_mapping_counter(count_mappings_off_disk);
  TRY(ReplayFolder::prepare(options.cut_stack_directory));
  const sampler_config config{
      .period = static_cast<__u64>(options.period()),
      .target = target.kind(),
      .pid_namespace = nested_pid_namespace().value_or(0),
      .cgroup_hierarchy = target.cgroup_hierarchy(),
      .max_depth = options.max_depth,
      .ring_bytes = ring_bytes_for(options.frequency, events.first_that(kHasBursts).has_value()),
      .copy_cut_stacks = !options.cut_stack_directory.empty()};
  TRY_VALUE(sampler, load_best_sampler(config, {.follow_children = target.follows_children(),
                                                .tick_event = events.first_that(kIsTicks)}));
  TRY(target.install(*sampler));
  return {std::move(sampler)};
}

bool timers_can_serve(const RecordOptions& options, const EventPlan& events, const Target& target) {
  const EventRequest& event = options.events.front();
  return target.kind() == TARGET_PROCESSES && options.events.size() == 1 &&
         events.first_that(kIsTicks) && !event.min && !event.every &&
         options.begin_function.empty() && !options.watching &&
         (options.java == JavaMode::kAuto || options.java == JavaMode::kAgct);
}

}  // namespace

Result<std::unique_ptr<Source>> open_best_source(const RecordOptions& options,
                                                 const EventPlan& events, Target& target,
                                                 const RecordHooks& hooks, MappedFiles& files,
                                                 FrameTable& frames) {
  const auto bpf = check_kernel_support();
  if (bpf) return open_sampler(options, events, target);
  if (!timers_can_serve(options, events, target)) return bpf.error();
  return make_timer_source({.processes = target.named_processes(),
                            .command = target.follows_children() ? target.command() : std::nullopt,
                            .period = options.period(),
                            .max_depth = options.max_depth,
                            .duration = options.duration,
                            .end_watch = target.end_watch(),
                            .stop_fd = hooks.stop_fd,
                            .warn = hooks.warn,
                            .no_bpf = bpf.error()},
                           files, frames);
}

}  // namespace jvmbpf
