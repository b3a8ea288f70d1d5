#include "base/clock.h"
#include "base/usage_error.h"
#include "userspace/record/events/collector.h"
#include "userspace/record/kernel/cpu_events.h"
#include "userspace/record/kernel/sampler.h"
#include "userspace/record/pipeline/sampled_process.h"
#include "userspace/record/process/process_table.h"

namespace jvmbpf {
namespace {

// A walk of perf's copy reads the JVM's code as it is then, and no such sample wakes the reader.
constexpr Nanos kPerfCopyInterval = 10 * kMillisecond;

class CpuEvent final : public EventSource {
 public:
  CpuEvent(Sampler& sampler, const BpfPrograms& programs, Nanos period)
      : sampler_(sampler), period_(period), clocks_(programs, "on_tick", cpu_clock(period)) {}

  [[nodiscard]] Event describe() const override {
    return {"cpu", "ns", static_cast<std::uint64_t>(period_)};
  }

  Result<void> start(Batch& /*batch*/) override {
    running_ = true;
    return open_clocks();
  }

  [[nodiscard]] Nanos wants_round_by() const override {
    return sampler_.why_no_walker() != nullptr ? now() + kPerfCopyInterval
                                               : EventSource::wants_round_by();
  }

  void each_chunk(Nanos /*time*/, Batch& batch) override {
    const auto opened = running_ ? open_clocks() : Result<void>{};
    if (!opened && !std::exchange(has_warned_, true)) {
      batch.notes.push_back("a CPU that came online is not sampled: " + opened.error().text());
    }
  }

  void set_period(Nanos period, Batch& batch) override {
    clocks_.close();
    earlier_weight_ = std::exchange(weight_, period);
    changed_at_ = now();
    clocks_.set_period(period);
    each_chunk(changed_at_, batch);
  }

  void take(ProcessImage& image, const sample_record& record, StagedSample sample,
            Batch& batch) override {
    sample.weight =
        static_cast<std::uint64_t>(sample.time < changed_at_ ? earlier_weight_ : weight_);
    if (Jvm* jvm = image.sampled->jvm.get()) {
      jvm->deliver(std::move(sample), record, batch);  // The agent may have been asked about it.
    } else {
      batch.samples.push_back(std::move(sample));
    }
  }

  void stop() override {
    running_ = false;
    clocks_.close();
  }

 private:
  Result<void> open_clocks() {
    TRY(sampler_.follow_online_cpus());
    return clocks_.open();
  }

  Sampler& sampler_;
  Nanos period_;
  Nanos weight_ = period_;
  Nanos earlier_weight_ = 0;
  Nanos changed_at_ = 0;
  CpuEvents clocks_;
  bool running_ = false;
  bool has_warned_ = false;
};

}  // namespace

Result<std::unique_ptr<EventSource>> make_cpu_event(const EventRequest& request, EventId id,
                                                    Session& session) {
  if (request.min || request.every) {
    return usage_error("-e cpu takes no options").with_hint("set its rate with -F");
  }
  TRY_VALUE(programs, session.sampler.tick_programs(id));
  return {std::make_unique<CpuEvent>(session.sampler, *programs, session.options.period())};
}

}  // namespace jvmbpf
