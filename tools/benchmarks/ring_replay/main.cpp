// Usage: ring_replay PID SECONDS
// Keeps the ring traffic of one process, and then feeds it, as fast as it will go, to a pipeline
// that has seen none of it. Prints the number of samples and the CPU time that they took.
#include <fmt/core.h>

#include <cstdlib>

#include "base/clock.h"
#include "userspace/record/runtime_table.h"
#include "userspace/resolver/resolver.h"
#include "userspace/sink/naming_stage.h"
#include "userspace/sources/record_buffer.h"
#include "userspace/sources/sampler_choice.h"
#include "userspace/system/kernel_support.h"
#include "userspace/target/target.h"

namespace jvmbpf {
namespace {

// What 256 busy cores send at 99 Hz between two of the reader's rounds.
constexpr std::size_t kRoundSamples = 2534;

// The reader thread's stages.
struct Stages {
  Stages(Source& source, const RecordOptions& options, const EventPlan& plan)
      : code(source, files), processes(source, code, runtime_table(options, plan, frames), 0) {}

  FrameTable frames;
  MappedFiles files;
  ProcessCode code;
  SampledProcesses processes;
  Resolver resolver{processes, code, {}, frames};
};

Result<void> capture_traffic(Session& session, EventSource& cpu, Nanos duration,
                             RecordBuffer& kept) {
  Batch ignored;
  TRY(cpu.start(ignored));
  RecordBuffer round;
  for (const Nanos end = now() + duration; now() < end; round.clear()) {
    ::usleep(10'000);
    session.source.read(SIZE_MAX, [&](auto record) {
      round.add(record);
      kept.add(record);
    });
    Batch batch;
    session.resolver.resolve(round.samples(), batch);  // The kernel side needs its tables.
  }
  cpu.stop();
  return {};
}

Result<void> replay_traffic(Stages& stages, sampler_state& shared, const Event& event,
                            std::span<const RawSample> samples) {
  const auto discard = [](std::string_view) { return Result<void>{}; };
  TRY_VALUE(output, RecordingOutput::create({.events = {event}}, stages.frames, discard, nullptr,
                                            static_cast<Nanos>(samples.front().header->time)));
  const Nanos cpu_before = now(CLOCK_PROCESS_CPUTIME_ID);
  const Nanos reader_before = now(CLOCK_THREAD_CPUTIME_ID);
  NamingStage naming{std::move(output), stages.frames, shared};
  for (std::size_t done = 0, round = 1; done < samples.size(); done += kRoundSamples, ++round) {
    Batch batch;
    stages.resolver.resolve(samples.subspan(done, std::min(kRoundSamples, samples.size() - done)),
                            batch);
    naming.submit(std::move(batch), stages.processes.take_code_changes(),
                  round % 9 == 0 ? std::optional{ChunkEnd{now()}} : std::nullopt);
  }
  TRY(naming.finish(now(), 0, false));
  if (naming.samples_written() != samples.size()) return Error{"the replay lost samples"};
  fmt::print("samples={} cpu_ns={} reader_ns={}\n", samples.size(),
             now(CLOCK_PROCESS_CPUTIME_ID) - cpu_before,
             now(CLOCK_THREAD_CPUTIME_ID) - reader_before);
  return {};
}

Result<void> capture_and_replay(const std::string& pid, Nanos duration) {
  RecordOptions options;
  options.frequency = 4999;
  options.java = JavaMode::kOutside;
  TRY_VALUE(plan, EventPlan::of(options));
  TRY_VALUE(target, Target::find({.processes = {pid}}, nullptr));
  TRY_VALUE(sampler, load_best_sampler({.period = static_cast<__u64>(options.period()),
                                        .target = target.kind(),
                                        .pid_namespace = nested_pid_namespace().value_or(0),
                                        .max_depth = options.max_depth,
                                        .ring_bytes = 16 << 20},
                                       {}));
  TRY(target.install(*sampler));
  Batch ignored;
  TRY(sampler->connect(ignored));
  Stages live{*sampler, options, plan};
  Session session{options, target, *sampler, live.processes, live.resolver, live.frames};
  TRY_VALUE(events, plan.make_events(session));
  EventSource* cpu = events.front().get();
  live.resolver.add_event(*cpu);
  RecordBuffer traffic;
  TRY(capture_traffic(session, *cpu, duration, traffic));

  const std::vector<RawSample> samples = traffic.samples();
  if (samples.empty()) return Error{"the process was never sampled"};
  Stages cold{*sampler, options, plan};
  cold.resolver.add_event(*cpu);
  return replay_traffic(cold, sampler->tables().state, cpu->describe(), samples);
}

}  // namespace
}  // namespace jvmbpf

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const auto duration = static_cast<jvmbpf::Nanos>(std::strtod(argv[2], nullptr) * jvmbpf::kSecond);
  const auto done = jvmbpf::capture_and_replay(argv[1], duration);
  if (!done) fmt::print(stderr, "{}\n", done.error().text());
  return done ? 0 : 1;
}
