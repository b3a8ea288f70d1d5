// Usage: ring_replay PID SECONDS
// Keeps the ring traffic of one process, and then feeds it, as fast as it will go, to a pipeline
// that has seen none of it. Prints the number of samples and the CPU time that they took.
#include <fmt/core.h>

#include <cstdlib>

#include "base/clock.h"
#include "userspace/record/kernel/kernel_support.h"
#include "userspace/record/pipeline/naming_stage.h"
#include "userspace/record/pipeline/record_buffer.h"
#include "userspace/record/pipeline/resolver.h"
#include "userspace/record/target/target.h"

namespace jvmbpf {
namespace {

// What 256 busy cores send at 99 Hz between two of the reader's rounds.
constexpr std::size_t kRoundSamples = 2534;

Result<void> capture_traffic(Session& session, EventSource& cpu, Nanos duration,
                             RecordBuffer& kept) {
  Batch ignored;
  TRY(cpu.start(ignored));
  RecordBuffer round;
  for (const Nanos end = now() + duration; now() < end; round.clear()) {
    ::usleep(10'000);
    session.sampler.consume(SIZE_MAX, [&](auto record) {
      round.add(record);
      kept.add(record);
    });
    Batch batch;
    session.resolver.resolve(round.samples(), batch);  // The kernel side needs its tables.
  }
  cpu.stop();
  return {};
}

Result<void> replay_traffic(Resolver& resolver, FrameTable& frames, sampler_state& shared,
                            const Event& event, std::span<const RawSample> samples) {
  const auto discard = [](std::string_view) { return Result<void>{}; };
  TRY_VALUE(output, RecordingOutput::create({.events = {event}}, frames, discard, nullptr,
                                            static_cast<Nanos>(samples.front().header->time)));
  const Nanos cpu_before = now(CLOCK_PROCESS_CPUTIME_ID);
  const Nanos reader_before = now(CLOCK_THREAD_CPUTIME_ID);
  NamingStage naming{std::move(output), frames, shared};
  for (std::size_t done = 0, round = 1; done < samples.size(); done += kRoundSamples, ++round) {
    Batch batch;
    resolver.resolve(samples.subspan(done, std::min(kRoundSamples, samples.size() - done)), batch);
    if (round % 9 == 0) batch.flush_at = now();
    naming.submit(std::move(batch));
  }
  TRY(naming.finish(now(), 0));
  if (naming.samples_written() != samples.size()) return Error{"the replay lost samples"};
  fmt::print("samples={} cpu_ns={} reader_ns={}\n", samples.size(),
             now(CLOCK_PROCESS_CPUTIME_ID) - cpu_before,
             now(CLOCK_THREAD_CPUTIME_ID) - reader_before);
  return {};
}

Result<void> capture_and_replay(const std::string& pid, Nanos duration) {
  const RecordOptions options{
      .target = {.processes = {pid}}, .frequency = 4999, .java = JavaMode::kOutside};
  TRY_VALUE(target, Target::find(options.target, nullptr));
  TRY_VALUE(sampler, Sampler::load({.period = static_cast<__u64>(options.period()),
                                    .target = target.kind(),
                                    .pid_namespace = nested_pid_namespace().value_or(0),
                                    .max_depth = options.max_depth,
                                    .ring_bytes = 16 << 20},
                                   false));
  TRY(target.install(sampler));
  TRY_VALUE(sideband, Sideband::open());
  FrameTable live_frames;
  Resolver live{options, 0, sampler, sideband, live_frames};
  Session session{options, target, sampler, live, live_frames};
  TRY_VALUE(cpu, make_cpu_event(options.events.front(), EventId{}, session));
  live.add_event(*cpu);
  RecordBuffer traffic;
  TRY(capture_traffic(session, *cpu, duration, traffic));

  const std::vector<RawSample> samples = traffic.samples();
  if (samples.empty()) return Error{"the process was never sampled"};
  FrameTable frames;
  Resolver cold{options, 0, sampler, sideband, frames};
  cold.add_event(*cpu);
  return replay_traffic(cold, frames, sampler.tables().state, cpu->describe(), samples);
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
