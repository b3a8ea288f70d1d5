#include "userspace/record/pipeline/reader.h"

#include <algorithm>
#include <atomic>
#include <limits>

#include "base/clock.h"
#include "userspace/record/pipeline/resolver.h"
#include "userspace/record/target/target.h"

namespace jvmbpf {
namespace {

constexpr Nanos kRoundInterval = 100 * kMillisecond;  // Unless the kernel side wakes us.
constexpr Nanos kChunkInterval = 900 * kMillisecond;  // So a kill loses less than a second.
constexpr std::size_t kRoundBytes = 1 << 20;

}  // namespace

Nanos Reader::run(Nanos start, const RecordHooks& hooks) {
  const std::optional<Nanos> duration = session_.options.duration;
  const Nanos deadline = duration ? now() + *duration : std::numeric_limits<Nanos>::max();
  // The first readings are soon, since throttling counts from them.
  Nanos next_chunk = start + 2 * kRoundInterval;
  Rotation* const rotation = hooks.rotation;
  Nanos next_file = rotation != nullptr ? rotation->end_of_file_begun_at(start) : deadline;
  for (bool ended = false; !ended && !naming_.failed() && now() < deadline;) {
    std::atomic_ref{session_.sampler.tables().state.reader_asleep}.store(now());
    const bool more = read_round();
    if (rotation != nullptr && (now() >= next_file || rotation->wants_early_end())) {
      next_file = end_file(*rotation);
      next_chunk = now() + kChunkInterval;
    } else if (const Nanos time = now(); time >= next_chunk) {
      end_chunk(time);
      if (rotation != nullptr) review_rate(*rotation, time);
      next_chunk = time + kChunkInterval;
      hooks.progress({time - start, naming_.samples_written(), counted_.ring_full});
    }
    Nanos wake = more ? 0 : std::min({now() + kRoundInterval, next_chunk, next_file, deadline});
    for (const Collector* each : collectors_) wake = std::min(wake, each->wants_round_by());
    ended = session_.target.end_watch().wait_for_end(
        wake, hooks.stop_fd, {session_.sampler.wake_fd(), sideband_.wake_fd()});
  }
  const Nanos end = now();
  for (Collector* collector : collectors_) collector->stop();
  while (read_round()) {
  }
  for (Collector* collector : collectors_) collector->finish(end, batch_);
  take_readings(end);
  session_.resolver.finish(batch_);
  naming_.submit(std::move(batch_));
  return end;
}

// True if more records are waiting.
bool Reader::read_round() {
  records_.clear();
  const bool more =
      session_.sampler.consume(kRoundBytes, [&](auto record) { records_.add(record); });
  session_.resolver.resolve(records_.samples(), batch_);
  for (Collector* collector : collectors_) collector->each_round(batch_);
  // Waking the other thread costs about as much as naming ten samples.
  if (batch_.samples.size() >= 512) naming_.submit(std::exchange(batch_, {}));
  return more;
}

void Reader::take_readings(Nanos time) {
  const sampler_counters totals = session_.sampler.counters();
  batch_.lost["ring full"] += totals.ring_full - counted_.ring_full;
  if (const std::uint64_t nested = totals.scratch_busy - counted_.scratch_busy) {
    batch_.lost["hit during another hit"] += nested;
  }
  if (const auto ticks = static_cast<Nanos>(totals.outside_ticks - counted_.outside_ticks)) {
    batch_.readings.push_back({kGaugeOutside, nullptr, time, ticks * period_});
  }
  counted_ = totals;
  for (Collector* collector : collectors_) collector->each_chunk(time, batch_);
  session_.resolver.sweep(time, batch_);
}

void Reader::end_chunk(Nanos time) {
  if (const auto followed = session_.target.follow_container(session_.sampler); !followed) {
    batch_.notes.push_back("a restarted container is not sampled: " + followed.error().text());
  }
  // If a CPU can have no event, the event that samples it says so.
  if (const auto arrived = sideband_.follow_online_cpus(); arrived && !arrived->empty()) {
    batch_.notes.emplace_back("a CPU came online, and up to its first second is not sampled");
  }
  take_readings(time);
  batch_.flush_at = time;
  if (batch_.ends_file) {
    for (Collector* collector : collectors_) collector->end_file(batch_);
    batch_.flush_at = now();
  }
  naming_.submit(std::exchange(batch_, {}));
}

// Sampling goes on, and a record belongs to the file during which it is read. Returns the time at
// which the next file ends.
Nanos Reader::end_file(Rotation& rotation) {
  batch_.ends_file = true;
  batch_.bpf_map_bytes = map_bytes();
  const Nanos time = now();
  end_chunk(time);
  review_rate(rotation, time);
  return rotation.end_of_file_begun_at(now());
}

void Reader::review_rate(Rotation& rotation, Nanos time) {
  auto change = rotation.review_rate(time);
  if (!change) return;
  period_ = change->period;
  batch_.notes.push_back(std::move(change->reason));
  for (Collector* collector : collectors_) collector->set_period(period_, batch_);
}

std::uint64_t Reader::map_bytes() const {
  std::uint64_t bytes = session_.sampler.map_bytes();
  for (const Collector* collector : collectors_) bytes += collector->map_bytes();
  return bytes;
}

}  // namespace jvmbpf
