#include "userspace/runtimes/hotspot/timeline/jvm_watch.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>

#include "base/clock.h"
#include "symbolizer/hotspot/name_layout.h"
#include "symbolizer/hotspot/perf_counters.h"
#include "userspace/profile/jvm_timeline.h"
#include "userspace/system/procfs.h"
#include "userspace/system/usable_cpus.h"

namespace jvmbpf {
namespace {

constexpr Nanos kUsualPollInterval = 100 * kMillisecond;
constexpr Nanos kShortestPollInterval = 10 * kMillisecond;

std::string collector_of(const VmStructs& vm, const Memory& memory) {
  if (vm.is_on(memory, "UseConcMarkSweepGC")) return "CMS";
  for (const std::string name : {"G1", "Parallel", "Z", "Shenandoah", "Epsilon"}) {
    if (vm.is_on(memory, "Use" + name + "GC")) return name;
  }
  return "Serial";
}

Span settings_of(const VmStructs& vm, const Memory& memory, const std::string& collector) {
  Span span{kSpanJvmSettings, collector, {}, {}, 0, 0, {}};
  for (const char* size : {"InitialHeapSize", "MinHeapSize", "MaxHeapSize", "MaxNewSize",
                           "MaxMetaspaceSize", "MaxDirectMemorySize", "ReservedCodeCacheSize"}) {
    const std::uint64_t bytes = vm.flag<std::uint64_t>(memory, size).value_or(0);
    if (bytes != 0 && bytes < std::uint64_t{1} << 60) span.details[size] = std::to_string(bytes);
  }
  for (const char* count : {"ParallelGCThreads", "ConcGCThreads", "CICompilerCount"}) {
    const std::uint32_t threads = vm.flag<std::uint32_t>(memory, count).value_or(0);
    if (threads != 0) span.details[count] = std::to_string(threads);
  }
  span.details["UseCompressedOops"] = vm.is_on(memory, "UseCompressedOops") ? "true" : "false";
  return span;
}

// In Unix milliseconds. The JVM stores it when it has started.
std::uint64_t start_time_of(const VmStructs& vm, const Memory& memory) {
  const std::uint64_t address = find_perf_counter(vm, memory, "sun.rt.createVmBeginTime");
  return address == 0 ? 0 : memory.get<std::uint64_t>(address).value_or(0);
}

std::optional<Nanos> origin_of(const VmStructs& vm, const Memory& memory) {
  const std::uint64_t started = start_time_of(vm, memory);
  const Nanos unix_time = std::chrono::system_clock::now().time_since_epoch().count();
  if (started == 0 || started > static_cast<std::uint64_t>(unix_time / kMillisecond)) return {};
  return now() - (unix_time - static_cast<Nanos>(started) * kMillisecond);
}

// Null if it is none.
const char* time_gauge_of_pause(const Span& span) {
  if (span.kind == kSpanGcPause) return kGaugeGcTime;
  return span.kind == kSpanVmStop ? kGaugeSafepointTime : nullptr;
}

}  // namespace

bool JvmWatch::can_begin(const VmStructs& vm, const Memory& memory) {
  if (vm.is_on(memory, "UsePerfData")) return start_time_of(vm, memory) != 0;
  return vm.java_threads(memory).size() >= 5;  // The fifth comes after the compilers' log.
}

JvmWatch::JvmWatch(Pid pid, const VmStructs& vm, const Memory& memory,
                   std::shared_ptr<ProcessSlot> slot, Nanos since, Batch& batch)
    : pid_(pid),
      slot_(std::move(slot)),
      since_(since),
      collector_(collector_of(vm, memory)),
      logs_(EventLogs::find(vm, memory)),
      counters_(vm, memory, collector_),
      pauses_(collector_, java_release(vm, memory)),
      origin_(origin_of(vm, memory)),
      interval_(kUsualPollInterval) {
  Span settings = settings_of(vm, memory, collector_);
  if (const auto cpus = usable_cpus(pid))
    settings.details[kDetailUsableCpus] = std::to_string(*cpus);
  settings.start = std::max(since, origin_.value_or(since));
  batch.spans.push_back({std::move(settings), slot_, nullptr});
  counted_from_ = now();
  if (origin_.value_or(0) < since) count_from(since);
  if (!logs_.operations) {
    batch.notes.push_back(fmt::format(
        "JVM {} has no event logs that can be read (-XX:-LogEvents?), so its pauses and "
        "compilations are only in totals",
        raw(pid)));
  }
}

void JvmWatch::count_from(Nanos since) {
  since_ = since;
  counters_.take_increases();
  counted_from_ = now();
}

EventLog::News JvmWatch::read(std::optional<EventLog>& log) {
  constexpr Nanos kLongestUnread = 5 * kSecond;
  EventLog::News news = log ? log->read() : EventLog::News{};
  if (news.entries.empty()) return news;
  // The origin is unknown without counters, and wrong if the wall clock was set since. But no entry
  // is from the future, nor from long before the last poll.
  const Nanos logged = news.entries.back().time;
  const Nanos latest_origin = now() - logged;
  const bool is_too_early = origin_ && *origin_ + logged < polled_at_ - kLongestUnread;
  if (polled_at_ == 0 && !origin_) return {};
  if (!origin_ || *origin_ > latest_origin || (polled_at_ != 0 && is_too_early)) {
    origin_ = latest_origin;
  }
  return news;
}

void JvmWatch::add(Span span, Batch& batch) {
  if (!origin_) return;
  span.start += *origin_;
  const Nanos end = span.start + span.duration, too_early = std::max<Nanos>(since_ - span.start, 0);
  const char* gauge = time_gauge_of_pause(span);
  if (too_early > 0 && (gauge == nullptr || end <= since_)) return;
  span.start += too_early;
  span.duration -= too_early;
  // It would be all that threads have taken to stop in the JVM's life.
  if (span.start <= counted_from_) span.details.erase(kDetailStopping);
  if (too_early > 0 && end > counted_from_) too_early_[gauge] = too_early;
  batch.spans.push_back({std::move(span), slot_, nullptr});
}

void JvmWatch::read_pauses(Batch& batch) {
  const auto safepoints = counters_.safepoints();
  const Nanos stopping = counters_.stopping_time();
  const EventLog::News heap = read(logs_.heap);
  const EventLog::News operations = read(logs_.operations);
  LatestCollection latest;
  if (!heap.entries.empty() || !operations.entries.empty()) {
    latest = counters_.latest_collection();
    if (counters_.safepoints() != safepoints) latest.cause.clear();
  }
  latest.stopping_before = stopping;
  latest.stopping_after = counters_.stopping_time();
  for (Span& span : pauses_.parse(heap, operations, latest)) add(std::move(span), batch);
  pause_is_open_ = pauses_.is_within_operation();
  const bool lost_some = std::exchange(has_read_pauses_, true) &&
                         (pauses_.is_concurrent() ? operations : heap).overflowed;
  if (lost_some && !std::exchange(has_told_of_overflow_, true)) {
    batch.notes.push_back(fmt::format(
        "JVM {} collected faster than its log could be read, so some pauses are only in totals",
        raw(pid_)));
  }
}

void JvmWatch::read_compilations(Batch& batch) {
  for (const LogEntry& entry : read(logs_.compilations).entries) {
    if (auto span = compilations_.parse(entry)) add(std::move(*span), batch);
  }
  for (const LogEntry& entry : read(logs_.deoptimizations).entries) {
    if (auto span = parse_deoptimization(entry)) add(std::move(*span), batch);
  }
}

// A safepoint takes two entries, and the handshakes of a concurrent cycle as many again. This aims
// at logs that are a third full.
void JvmWatch::pace(std::uint64_t safepoints, Nanos elapsed) {
  interval_ = std::min(interval_ + interval_ / 8, kUsualPollInterval);
  if (safepoints < 2 || !logs_.heap) return;
  const auto each = static_cast<Nanos>(static_cast<std::uint64_t>(elapsed) / safepoints);
  const Nanos entries = pauses_.is_concurrent() ? 4 : 2;
  interval_ =
      std::clamp(each * logs_.heap->capacity() / (3 * entries), kShortestPollInterval, interval_);
}

void JvmWatch::poll(Nanos time, Batch& batch) {
  if (time < polled_at_ + interval_ / 2) return;
  const auto safepoints = counters_.safepoints();
  const auto before = std::exchange(safepoints_seen_, safepoints);
  const bool has_paused = !safepoints || safepoints != before || pause_is_open_;
  if (has_paused) read_pauses(batch);
  pace(safepoints && before ? *safepoints - *before : 0, std::min(time - polled_at_, kSecond));
  const auto compiled = counters_.compilations();
  const bool has_compiled = !compiled || std::exchange(compilations_seen_, compiled) != compiled;
  if (has_compiled) read_compilations(batch);
  if (has_paused || has_compiled) counters_.refresh();
  polled_at_ = time;
}

void JvmWatch::read_all(Nanos time, Batch& batch) {
  read_pauses(batch);
  read_compilations(batch);
  for (const auto& [gauge, increase] : counters_.take_increases()) {
    const auto value = static_cast<std::int64_t>(increase) - std::exchange(too_early_[gauge], 0);
    if (value > 0) batch.readings.push_back({gauge, slot_, time, value});
  }
}

void JvmWatch::finish(Nanos end, Batch& batch) {
  read_all(end, batch);
  if (!pause_is_open_ || !origin_ || is_ending(pid_)) return;
  for (Span& span : pauses_.unfinished(end - *origin_, counters_.latest_collection()))
    add(std::move(span), batch);
}

std::optional<Nanos> JvmWatch::hurried_poll() const {
  return interval_ < kUsualPollInterval ? std::optional{polled_at_ + interval_} : std::nullopt;
}

}  // namespace jvmbpf
