#include "userspace/record/recorder.h"

#include <sys/resource.h>

#include <algorithm>
#include <bit>

#include "base/clock.h"
#include "symbolizer/unwind/replay_folder.h"
#include "userspace/record/agent/agent_request.h"
#include "userspace/record/kernel/kernel_support.h"
#include "userspace/record/kernel/sampler_choice.h"
#include "userspace/record/machine.h"
#include "userspace/record/pipeline/reader.h"
#include "userspace/record/pipeline/resolver.h"
#include "userspace/record/target/target.h"
#include "userspace/record/timers/timer_recorder.h"

namespace jvmbpf {
namespace {

constexpr int kReaderNiceness = -15;
constexpr std::string_view kPartialView =
    "jvmbpf runs in a PID namespace of its own, so it sees only part of the machine; share the "
    "host's (docker --pid=host, hostPID: true) to see all";

// Room for two seconds of samples a hundred frames deep, and the stack copies of a start. Hits
// come in bursts, and need more.
std::uint32_t ring_bytes_for(const RecordOptions& options, std::uint32_t cpus) {
  const std::uint64_t wanted = std::uint64_t{options.frequency} * cpus * 4096;
  const bool has_bursts = std::ranges::any_of(options.events, counts_hits) ||
                          AgentRequest::of(options.events, 0).wanted != 0;
  const std::uint64_t least = has_bursts ? 32 << 20 : 4 << 20;
  return static_cast<std::uint32_t>(
      std::bit_ceil(std::clamp<std::uint64_t>(wanted, least, 128 << 20)));
}

std::optional<EventId> tick_event_of(const RecordOptions& options) {
  const auto found = std::ranges::find(options.events, "cpu", &EventRequest::name);
  if (found == options.events.end()) return std::nullopt;
  return static_cast<EventId>(found - options.events.begin());
}

// Each sampled file is held open.
void raise_descriptor_limit() {
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace

Result<void> record(const RecordOptions& options, ChildCommand* command, const RecordHooks& hooks) {
  TRY_VALUE(target, Target::find(options.target, command));
  raise_descriptor_limit();
  if (const auto bpf = check_kernel_support(); !bpf) {
    return record_with_timers(options, target, command, hooks, bpf.error());
  }
  TRY(ReplayFolder::prepare(options.cut_stack_directory));
  RecordingInfo info = describe_machine();
  const sampler_config config{.period = static_cast<__u64>(options.period()),
                              .target = target.kind(),
                              .pid_namespace = nested_pid_namespace().value_or(0),
                              .cgroup_hierarchy = target.cgroup_hierarchy(),
                              .max_depth = options.max_depth,
                              .ring_bytes = ring_bytes_for(options, info.cpus),
                              .copy_cut_stacks = !options.cut_stack_directory.empty()};
  TRY_VALUE(sampler, load_best_sampler(config, {.follow_children = target.follows_children(),
                                                .tick_event = tick_event_of(options)}));
  TRY(target.install(sampler));

  if (options.delay > 0 && command != nullptr) TRY(std::exchange(command, nullptr)->release());
  TRY(target.end_watch().wait_out_delay(options.delay, hooks.stop_fd));

  FrameTable frames;
  TRY_VALUE(sideband, Sideband::open());
  Resolver resolver{options, config.cgroup_hierarchy, sampler, sideband, frames};
  Session session{options, target, sampler, resolver, frames, hooks.warn};
  TRY_VALUE(events, make_event_sources(session));
  const auto standing = make_standing_collectors(session);
  std::vector<Collector*> collectors;
  for (const auto& collector : standing) collectors.push_back(collector.get());
  for (const auto& event : events) {
    collectors.push_back(event.get());
    resolver.add_event(*event);
  }

  info.command_line = options.command_line;
  RecordingHeader header{.info = std::move(info)};
  const bool view_is_partial = config.pid_namespace != 0 && target.kind() != TARGET_PROCESSES;
  if (view_is_partial) header.notes.emplace_back(kPartialView);
  if (const Error* why = sampler.why_no_walker())
    header.notes.push_back(describe_perf_copies(*why));
  for (const auto& event : events) header.events.push_back(event->describe());
  // Reading JVMs and attaching probes can be slow, and must not count as time that was sampled.
  Batch first;
  for (const Pid pid : target.named_processes()) resolver.adopt(pid, first);
  for (const auto& collector : standing) TRY(collector->start(first));
  const Nanos start = now();
  for (Batch::Reading& reading : first.readings) reading.time = start;
  TRY_VALUE(output, RecordingOutput::create(std::move(header), frames, hooks.output, hooks.rotation,
                                            start));
  NamingStage naming{std::move(output), frames, sampler.tables().state};
  Reader reader{session, sideband, collectors, naming, std::move(first)};
  for (const bool is_cpu : {true, false}) {
    for (const auto& event : events) {
      if ((event->describe().name == "cpu") == is_cpu) TRY(reader.start(*event));
    }
  }
  if (command != nullptr) TRY(command->release());
  TRY(hooks.started());
  if (view_is_partial) hooks.warn(kPartialView);

  // Code and processes must be read before they go, even when every CPU is busy.
  ::setpriority(PRIO_PROCESS, static_cast<id_t>(::gettid()), kReaderNiceness);
  const Nanos end = reader.run(start, hooks);
  return naming.finish(end, reader.map_bytes());
}

}  // namespace jvmbpf
