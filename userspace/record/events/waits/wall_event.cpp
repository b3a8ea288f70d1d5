// `offcpu` is the waits of the scheduler, and `wall` is those and the ticks of `cpu`.

#include <bpf/libbpf.h>

#include <cstdlib>

#include "base/usage_error.h"
#include "userspace/record/events/waits/wait_source.h"
#include "userspace/record/options.h"

namespace jvmbpf {
namespace {

class WallEvent final : public WaitSource {
 public:
  WallEvent(Session& session, WaitPrograms programs, std::unique_ptr<EventSource> ticks)
      : WaitSource(session, std::move(programs), session.options.period()),
        ticks_(std::move(ticks)) {}

  [[nodiscard]] Event describe() const override { return {ticks_ ? "wall" : "offcpu", "ns"}; }

  Result<void> start(Batch& batch) override {
    if (ticks_) TRY(ticks_->start(batch));
    return WaitSource::start(batch);
  }

  void each_chunk(Nanos time, Batch& batch) override {
    if (ticks_) ticks_->each_chunk(time, batch);
    WaitSource::each_chunk(time, batch);
  }

  void set_period(Nanos period, Batch& batch) override {
    if (ticks_) ticks_->set_period(period, batch);
    budget().set_least_threshold(period);
  }

  void take(ProcessImage& image, const sample_record& record, StagedSample sample,
            Batch& batch) override {
    if (wait_detail{.bits = record.detail[1]}.is.kind != WAIT_TICK) {
      WaitSource::take(image, record, std::move(sample), batch);
    } else if (!sample.on_idle_cpu) {
      ticks_->take(image, record, std::move(sample), batch);
    }
  }

  void stop() override {
    WaitSource::stop();
    if (ticks_) ticks_->stop();
  }

  [[nodiscard]] std::uint64_t map_bytes() const override {
    return WaitSource::map_bytes() + (ticks_ ? ticks_->map_bytes() : 0);
  }

 private:
  void dress(StagedSample& sample, wait_detail /*detail*/) override { sample.in_scheduler = true; }

  std::unique_ptr<EventSource> ticks_;
};

// Linux has had it since 6.16.
bool can_walk_when_running_again() {
  return std::getenv("JVMBPF_WALK_AT_SWITCH_OUT") == nullptr &&
         libbpf_find_vmlinux_btf_id("sched_exit_tp", BPF_TRACE_RAW_TP) > 0;
}

}  // namespace

Result<std::unique_ptr<EventSource>> make_wall_event(const EventRequest& request, EventId id,
                                                     Session& session) {
  if (request.every) {
    return usage_error("-e " + request.name + " takes no every=").with_hint("set its rate with -F");
  }
  const wait_config config{.min = static_cast<__u64>(request.min.value_or(0)),
                           .event = raw(id),
                           .walk_at_switch_out = !can_walk_when_running_again()};
  std::vector<const char*> hooks{"on_wakeup", "on_switch"};
  if (!config.walk_at_switch_out) hooks.insert(hooks.begin(), "on_running_again");
  TRY_VALUE(programs, WaitPrograms::load(session, config, std::move(hooks), "list_off_cpu"));
  if (request.name != "wall") {
    return {std::make_unique<WallEvent>(session, std::move(programs), nullptr)};
  }
  TRY_VALUE(ticks, make_cpu_event({"cpu"}, id, session));
  return {std::make_unique<WallEvent>(session, std::move(programs), std::move(ticks))};
}

}  // namespace jvmbpf
