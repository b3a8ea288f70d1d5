#include "userspace/record/reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <limits>

#include "base/clock.h"

namespace jvmbpf {
namespace {

constexpr Nanos kRoundInterval = 100 * kMillisecond;  // Unless the kernel side wakes us.
constexpr Nanos kChunkInterval = 900 * kMillisecond;  // So a kill loses less than a second.
// A fair share of a crowded CPU may be too little, and the ring holds about two seconds.
constexpr Nanos kBehindAfter = kSecond;
// Whatever its limit, the kernel allows a sample for each of its own ticks.
constexpr Nanos kLongestKernelTick = 10 * kMillisecond;

// Such as in a JVM that is young, or has been unloading code quickly.
bool code_may_soon_go(const SampledProcesses& processes) {
  Nanos until = 0;
  processes.for_each_with_runtime([&](const std::shared_ptr<SampledProcess>& process) {
    until = std::max(until, process->runtimes.eager_until());
  });
  return until > now();
}

}  // namespace

Result<void> Reader::run(Nanos start, std::optional<Nanos> duration, EndWatch& end_watch,
                         const RecordHooks& hooks, ShortTurns& turns) {
  const Nanos deadline = duration ? now() + *duration : std::numeric_limits<Nanos>::max();
  // The first readings are soon, since throttling counts from them.
  Nanos next_chunk = start + 2 * kRoundInterval;
  Rotation* const rotation = hooks.rotation;
  Nanos next_file = rotation != nullptr ? rotation->end_of_file_begun_at(start) : deadline;
  const std::vector<int> wake_fds = source_.wake_fds();
  Nanos next_look_at_period = 0;
  for (bool ended = false; !ended && !naming_.failed() && now() < deadline;) {
    if (now() >= next_look_at_period) {
      follow_period();
      next_look_at_period =
          now() + (wanted_period_ >= kLongestKernelTick ? 5 * kSecond : kRoundInterval / 2);
    }
    const std::atomic_ref asleep{source_.tables().state.reader_asleep};
    asleep.store(now());
    const bool more = read_round(turns);
    if (rotation != nullptr && (now() >= next_file || rotation->wants_early_end())) {
      next_file = end_file(*rotation);
      next_chunk = now() + kChunkInterval;
    } else if (const Nanos time = now(); time >= next_chunk) {
      take_readings(time);
      submit(ChunkEnd{time});
      if (rotation != nullptr) review_rate(*rotation, time);
      next_chunk = time + kChunkInterval;
      hooks.progress({time - start, naming_.samples_written(), lost_to_full_rings_});
    }
    // The round may have taken the record that woke us. No other would then, until the next round.
    const bool was_woken = asleep.load() == 0;
    Nanos wake =
        more || was_woken ? 0 : std::min({now() + kRoundInterval, next_chunk, next_file, deadline});
    for (const Collector* each : collectors_) wake = std::min(wake, each->wants_round_by());
    ended = source_.has_ended() || end_watch.wait_for_end(wake, hooks.stop_fd, wake_fds);
  }
  return finish(turns, end_watch.saw_whole_run());
}

Result<void> Reader::finish(ShortTurns& turns, bool is_whole_run) {
  const Nanos end = now();
  for (Collector* collector : collectors_) collector->count_until(end, batch_);
  for (Collector* collector : collectors_) collector->stop();
  while (read_round(turns)) {
  }
  for (Collector* collector : collectors_) collector->finish(end, batch_);
  take_readings(end);
  processes_.finish(batch_);
  submit(std::nullopt);
  return naming_.finish(end, map_bytes(), is_whole_run);
}

// True if more records are waiting.
bool Reader::read_round(ShortTurns& turns) {
  const auto fill_backlog = [&] {
    return source_.read(backlog_.room(), [&](auto record) { backlog_.add(record); });
  };
  const bool more = fill_backlog();
  const RecordBuffer records = backlog_.take_round();
  const auto samples = records.samples();
  const bool is_behind =
      !samples.empty() && static_cast<Nanos>(samples.front().header->time) < now() - kBehindAfter;
  turns.set_urgent(is_behind || !backlog_.empty() || code_may_soon_go(processes_));
  resolver_.resolve(samples, batch_, fill_backlog);  // More copies come while it works on one.
  for (Collector* collector : collectors_) collector->each_round(batch_);
  // Waking the other thread costs about as much as naming ten samples.
  if (batch_.samples.size() >= 512) submit(std::nullopt);
  return more || !backlog_.empty();
}

void Reader::take_readings(Nanos time) {
  for (Collector* collector : collectors_) collector->each_chunk(time, batch_);
  processes_.sweep(time, batch_);
}

void Reader::submit(std::optional<ChunkEnd> end) {
  if (const auto lost = batch_.lost.find(kLostRingFull); lost != batch_.lost.end()) {
    lost_to_full_rings_ += lost->second;
  }
  naming_.submit(std::exchange(batch_, {}), processes_.take_code_changes(), end);
}

// Sampling goes on, and a record belongs to the file during which it is read. Returns the time at
// which the next file ends.
Nanos Reader::end_file(Rotation& rotation) {
  const Nanos time = now();
  take_readings(time);
  for (Collector* collector : collectors_) collector->end_file(batch_);
  submit(ChunkEnd{.time = now(), .ends_file = true, .bpf_map_bytes = map_bytes()});
  review_rate(rotation, time);
  return rotation.end_of_file_begun_at(now());
}

void Reader::review_rate(Rotation& rotation, Nanos time) {
  auto change = rotation.review_rate(time);
  if (!change) return;

  batch_.notes.push_back(std::move(change->reason));
  wanted_period_ = change->period;
  follow_period();
}

void Reader::follow_period() {
  const Nanos period = std::max(wanted_period_, source_.least_period());
  if (std::exchange(period_, period) == period) return;
  if (period != wanted_period_) {
    batch_.notes.push_back(fmt::format(
        "the frequency was lowered to {} Hz, to stay under kernel.perf_event_max_sample_rate; "
        "times are right, but from fewer samples",
        kSecond / period));
  }
  for (Collector* collector : collectors_) collector->set_period(period, batch_);
}

std::uint64_t Reader::map_bytes() const {
  std::uint64_t bytes = 0;
  for (const Collector* collector : collectors_) bytes += collector->map_bytes();
  return bytes;
}

}  // namespace jvmbpf
