#include <algorithm>

#include "base/clock.h"
#include "base/usage_error.h"
#include "userspace/events/event_source.h"

namespace jvmbpf {
namespace {

class CpuEvent final : public EventSource {
 public:
  CpuEvent(const Source& source, std::unique_ptr<Collector> ticks, Nanos period)
      : source_(source), ticks_(std::move(ticks)), period_(period) {}

  [[nodiscard]] Event describe() const override {
    return {"cpu", "ns", static_cast<std::uint64_t>(period_), Quantity::kCpuTime};
  }

  Result<void> start(Batch& batch) override { return ticks_->start(batch); }
  void stop() override { ticks_->stop(); }

  void each_chunk(Nanos time, Batch& batch) override {
    least_period_ = source_.least_period();
    ticks_->each_chunk(time, batch);
  }

  void set_period(Nanos period, Batch& batch) override {
    earlier_weight_ = std::exchange(weight_, period);
    changed_at_ = now();
    ticks_->set_period(period, batch);
  }

  void take(ProcessImage& image, const RawSample& input, StagedSample sample,
            Batch& batch) override {
    const sample_record& record = *input.header;
    const Nanos period = sample.time < changed_at_ ? earlier_weight_ : weight_;
    sample.weight = static_cast<std::uint64_t>(weigh(period, static_cast<Nanos>(record.detail[0])));
    image.sampled->runtimes.deliver(std::move(sample), record, batch);
  }

 private:
  // Near its limit on the sample rate, the kernel stops our clock until its own next tick. With one
  // sample allowed between those, it does so each time. Elsewhere a gap is no time of the task's.
  [[nodiscard]] Nanos weigh(Nanos period, Nanos gap) const {
    constexpr Nanos kLongestKernelTick = 10 * kMillisecond;
    const bool may_be_throttled = least_period_ * 4 > period || least_period_ >= 2 * kMillisecond;
    return may_be_throttled ? std::clamp(gap, period, period + kLongestKernelTick) : period;
  }

  const Source& source_;
  Nanos least_period_ = source_.least_period();
  std::unique_ptr<Collector> ticks_;
  Nanos period_;
  Nanos weight_ = period_;
  Nanos earlier_weight_ = 0;
  Nanos changed_at_ = 0;
};

}  // namespace

Result<std::unique_ptr<EventSource>> make_cpu_event(const EventRequest& request, EventId id,
                                                    Session& session) {
  if (request.min || request.every) {
    return usage_error("-e cpu takes no options").with_hint("set its rate with -F");
  }
  TRY_VALUE(ticks, session.source.open_ticks(id, session.options.period()));
  return {std::make_unique<CpuEvent>(session.source, std::move(ticks), session.options.period())};
}

}  // namespace jvmbpf
