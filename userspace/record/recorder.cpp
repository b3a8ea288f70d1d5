#include "userspace/record/recorder.h"

#include <utility>

#include "base/clock.h"
#include "base/curl.h"
#include "base/file.h"
#include "symbolizer/elf/debuginfod_client.h"
#include "userspace/record/reader.h"
#include "userspace/record/runtime_table.h"
#include "userspace/record/source_choice.h"
#include "userspace/system/cgroups.h"
#include "userspace/system/machine.h"

namespace jvmbpf {
namespace {

RecordingHeader header_for(const RecordOptions& options, const Source& source,
                           const std::vector<std::unique_ptr<EventSource>>& events) {
  RecordingHeader header{.info = describe_machine(), .notes = source.warnings()};
  header.info.command_line = options.command_line;
  for (std::string& note : source.notes()) header.notes.push_back(std::move(note));
  for (const auto& event : events) header.events.push_back(event->describe());
  return header;
}

}  // namespace

Result<void> record(const RecordOptions& options, ChildCommand* command, const RecordHooks& hooks,
                    Source* source) {
  TRY_VALUE(target, Target::find(options.target, command));
  TRY_VALUE(plan, EventPlan::of(options));
  raise_descriptor_limit();  // Each sampled file is held open.
  FrameTable frames;
  MappedFiles files;
  std::unique_ptr<Source> best;
  if (source == nullptr) {
    TRY_VALUE(opened, open_best_source(options, plan, target, hooks, files, frames));
    best = std::move(opened);
    source = best.get();
  }
  if (target.follows_children() && options.delay == 0) {
    target.end_watch().expect_whole_run(command->pid());
  }
  if (command != nullptr && (options.delay > 0 || source->needs_running_command())) {
    TRY(std::exchange(command, nullptr)->release());
  }
  TRY(target.end_watch().wait_out_delay(options.delay, hooks.stop_fd));

  ShortTurns turns;
  Batch first;
  TRY(source->connect(first));
  ProcessCode code{*source, files};
  SampledProcesses processes{*source, code, runtime_table(options, plan, frames),
                             target.cgroup_hierarchy()};
  Resolver resolver{processes, code, {options.max_depth, options.cut_stack_directory}, frames};
  Session session{options, target, *source, processes, resolver, frames, hooks.warn};
  TRY_VALUE(events, plan.make_events(session));
  const auto helpers = plan.make_helpers(session);
  std::vector<Collector*> collectors{&target, source};
  for (const auto& helper : helpers) collectors.push_back(helper.get());
  for (const auto& event : events) {
    collectors.push_back(event.get());
    resolver.add_event(*event);
  }
  RecordingHeader header = header_for(options, *source, events);

  // Reading JVMs and attaching probes can be slow, and must not count as time that was sampled.
  if (source->tells_of_processes()) {
    for (const Pid pid : target.named_processes()) processes.adopt(pid, first);
  }
  for (const auto& helper : helpers) TRY(helper->start(first));
  const Nanos start = now();
  for (Collector* collector : collectors) collector->count_from(start);
  for (Batch::Reading& reading : first.readings) reading.time = start;
  TRY_VALUE(output, RecordingOutput::create(std::move(header), frames, hooks.output, hooks.rotation,
                                            start));
  NamingStage naming{std::move(output), frames, source->tables().state};
  const std::optional<EventId> ticks = plan.first_that(kIsTicks);
  if (ticks) TRY(events[raw(*ticks)]->start(first));
  for (std::size_t id = 0; id < events.size(); ++id) {
    if (static_cast<EventId>(id) != ticks) TRY(events[id]->start(first));
  }
  if (command != nullptr) TRY(command->release());
  TRY(hooks.started());
  for (const std::string& warning : source->warnings()) hooks.warn(warning);
  if (const auto curl = has_debuginfod_servers() ? Curl::check_installed() : Result<void>{};
      !curl) {
    hooks.warn("DEBUGINFOD_URLS is not asked: " + curl.error().text());
  }

  Reader reader{*source, processes,        resolver,        collectors,
                naming,  std::move(first), options.period()};
  return reader.run(start, options.duration, target.end_watch(), hooks, turns);
}

}  // namespace jvmbpf
