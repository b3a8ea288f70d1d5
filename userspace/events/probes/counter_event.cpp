// perf's counters, of hardware and of the kernel.

#include <absl/strings/str_join.h>
#include <fmt/core.h>

#include <cerrno>

#include "base/usage_error.h"
#include "userspace/events/probes/hit_counter.h"
#include "userspace/system/cpu_events.h"
#include "userspace/system/kernel_events.h"

namespace jvmbpf {
namespace {

// Each overflow is an interrupt, and the kernel drops those beyond its limit without a count.
constexpr std::uint64_t kShortestHardwarePeriod = 1000;
constexpr std::uint64_t kShortestClockPeriod = 50 * kMicrosecond;

class CounterEvent final : public HitCounter {
 public:
  CounterEvent(Event event, Loaded loaded, const perf_event_attr& attributes, bool has_rate)
      : HitCounter(std::move(event), std::move(loaded), has_rate),
        wanted_(attributes),
        counters_(program(), attributes) {}

  Result<void> start(Batch& /*batch*/) override {
    running_ = true;
    keep_within_kernels_rate();
    return counters_.open();
  }

  void each_chunk(Nanos time, Batch& batch) override {
    HitCounter::each_chunk(time, batch);
    keep_within_kernels_rate();
    const auto opened = running_ ? counters_.open() : Result<void>{};
    if (!opened && !std::exchange(has_warned_, true)) {
      batch.notes.push_back("a CPU that came online is not counted: " + opened.error().text());
    }
  }

  void stop() override {
    running_ = false;
    counters_.close();
  }

 private:
  // Each overflow brings its period, so the totals stay right.
  void keep_within_kernels_rate() {
    const std::uint32_t rate = highest_sample_rate();
    perf_event_attr allowed = wanted_;
    if (allowed.freq != 0) {
      allowed.sample_freq = std::min<__u64>(allowed.sample_freq, rate);
    } else if (allowed.type == PERF_TYPE_SOFTWARE && allowed.config == PERF_COUNT_SW_CPU_CLOCK) {
      allowed.sample_period = std::max<__u64>(allowed.sample_period, kSecond / rate);
    }
    if (std::exchange(in_use_, allowed.sample_period) == allowed.sample_period) return;
    counters_ = CpuEvents{program(), allowed};
  }

  perf_event_attr wanted_;
  __u64 in_use_ = wanted_.sample_period;  // Or the frequency, which has the same place.
  CpuEvents counters_;
  bool running_ = false;
  bool has_warned_ = false;
};

Result<void> require_counter(const Counter& counter) {
  const auto checked = counter.check();
  if (checked) return {};
  const int code = checked.error().code();
  if (code != ENOENT && code != EOPNOTSUPP && code != EINVAL && code != ENODEV) return checked;
  return Error{"this machine has no counter " + counter.name + " that can be sampled"}.with_hint(
      "virtual machines often lack the hardware's; it has " +
      absl::StrJoin(available_counters(), ", "));
}

}  // namespace

Result<std::unique_ptr<EventSource>> make_counter_event(const EventRequest& request, EventId id,
                                                        Session& session) {
  const std::optional<Counter> counter = find_counter(request.name);
  if (!counter) return usage_error("unknown counter '" + request.name + "'");
  TRY(refuse_min(request));
  TRY(require_counter(*counter));
  perf_event_attr attributes = counter->attributes();
  std::uint64_t every = 1;
  std::optional<std::uint32_t> rate;
  if (counter->reports_each_event()) {
    // Counted after the target filter, so that others' events don't shift the period.
    attributes.sample_period = 1;
    every = request.every.value_or(1);
    if (!request.every && session.options.frequency_given) rate = session.options.frequency;
  } else if (request.every) {
    const auto least = counter->is_clock() ? kShortestClockPeriod : kShortestHardwarePeriod;
    if (*request.every < least) {
      return usage_error(fmt::format("-e {}: every= must be at least {}", request.name, least));
    }
    attributes.sample_period = *request.every;
  } else if (counter->is_clock()) {
    // In step with `cpu`, each tick would find the thread answering the signal of that one's.
    constexpr double kOutOfStep = 0.992'361;
    attributes.sample_period =
        static_cast<__u64>(static_cast<double>(session.options.period()) * kOutOfStep);
  } else {
    attributes.freq = 1;
    attributes.sample_freq = session.options.frequency;
  }
  TRY_VALUE(loaded, HitCounter::load(session, id, &ProbeProgramSet::on_overflow, every, rate));
  return {std::make_unique<CounterEvent>(Event{request.name, counter->is_clock() ? "ns" : "count"},
                                         std::move(loaded), attributes, rate.has_value())};
}

}  // namespace jvmbpf
