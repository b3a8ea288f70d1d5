#include "userspace/sources/clock_ticks.h"

#include <utility>

#include "userspace/system/cpu_events.h"

namespace jvmbpf {
namespace {

class ClockTicks final : public Collector {
 public:
  ClockTicks(const bpf_program* program, Nanos period) : clocks_(program, cpu_clock(period)) {}

  Result<void> start(Batch& /*batch*/) override {
    running_ = true;
    return clocks_.open();
  }

  void each_chunk(Nanos /*time*/, Batch& batch) override {
    const auto opened = running_ ? clocks_.open() : Result<void>{};
    if (!opened && !std::exchange(has_warned_, true)) {
      batch.notes.push_back("a CPU that came online is not sampled: " + opened.error().text());
    }
  }

  void set_period(Nanos period, Batch& batch) override {
    clocks_.close();
    clocks_.set_period(period);
    each_chunk(0, batch);
  }

  void stop() override {
    running_ = false;
    clocks_.close();
  }

 private:
  CpuEvents clocks_;
  bool running_ = false;
  bool has_warned_ = false;
};

}  // namespace

std::unique_ptr<Collector> make_clock_ticks(const bpf_program* program, Nanos period) {
  return std::make_unique<ClockTicks>(program, period);
}

}  // namespace jvmbpf
