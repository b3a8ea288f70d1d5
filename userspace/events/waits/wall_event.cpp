// `offcpu` is the waits of the scheduler, and `wall` is those and the ticks of `cpu`.

#include <bpf/libbpf.h>

#include <algorithm>
#include <cstdlib>

#include "base/usage_error.h"
#include "userspace/events/waits/self_interrupts.h"
#include "userspace/events/waits/virtual_thread_sampler.h"
#include "userspace/events/waits/wait_source.h"
#include "userspace/events/waits/wakers.h"
#include "userspace/resolver/sampled_process.h"
#include "userspace/tracker/process_table.h"

namespace jvmbpf {
namespace {

class WallEvent final : public WaitSource {
 public:
  WallEvent(Session& session, WaitPrograms programs, std::unique_ptr<Collector> ticks,
            bool walks_in_interrupt, EventId id, std::shared_ptr<Handoffs> handoffs)
      : WaitSource(session, std::move(programs), session.options.period()),
        options_(session.options),
        ticks_(std::move(ticks)),
        wakers_(session.frames, std::move(handoffs)),
        virtual_threads_(session.shared_or_new<VirtualThreadSampler>(session)) {
    virtual_threads_->add_taker(
        [id](SampledProcess&, const UnmountedThread&, StagedSample sample, Batch& batch) {
          sample.event = id;
          batch.samples.push_back(std::move(sample));
        });
    if (walks_in_interrupt)
      interrupts_.emplace(bpf_map__fd(kernel().programs->maps.self_interrupts));
  }

  [[nodiscard]] Event describe() const override {
    if (ticks_) return {"wall", "ns", 0, Quantity::kWallTime, Timing::kInterval};
    return {"offcpu", "ns", 0, Quantity::kOffCpuTime, Timing::kInterval};
  }

  Result<void> start(Batch& batch) override {
    TRY(WaitSource::start(batch));
    virtual_threads_->start();
    return ticks_ ? ticks_->start(batch) : Result<void>{};
  }

  Result<void> prepare() {
    if (interrupts_) TRY(interrupts_->open());
    Batch unused;
    set_period(options_.period(), unused);
    return attach();
  }

  void each_round(Batch& batch) override {
    wakers_.each_round();
    if (!has_stopped_) virtual_threads_->each_round(batch);
    WaitSource::each_round(batch);
  }

  [[nodiscard]] Nanos wants_round_by() const override { return virtual_threads_->wants_round_by(); }

  void each_chunk(Nanos time, Batch& batch) override {
    // If a CPU that came online has none, its waits say that they have no stack.
    if (interrupts_) static_cast<void>(interrupts_->open());
    if (ticks_) ticks_->each_chunk(time, batch);
    WaitSource::each_chunk(time, batch);
  }

  void set_period(Nanos period, Batch& batch) override {
    WaitSource::set_period(period, batch);
    budget().set_least_threshold(period);
    if (!ticks_) return;
    // In step with `cpu`, each tick would find the thread answering the signal of that one's.
    constexpr double kOutOfStep = 1.009'841;
    if (std::ranges::count(options_.events, "cpu", &EventRequest::name) != 0) {
      period = static_cast<Nanos>(static_cast<double>(period) * kOutOfStep);
    }
    ticks_->set_period(period, batch);
    totals().set_tick_period(period);
    kernel().control->report_every = static_cast<__u64>(period);
  }

  void take(ProcessImage& image, const RawSample& input, StagedSample sample,
            Batch& batch) override {
    const sample_record& record = *input.header;
    const wait_detail detail{.bits = record.detail[1]};
    if (detail.is.kind == WAIT_WAKER) return wakers_.take(record, std::move(sample));
    if (detail.is.kind != WAIT_TICK)
      return WaitSource::take(image, input, std::move(sample), batch);
    if (sample.on_idle_cpu) return;
    sample.weight = is_own_thread(record)
                        ? kernel().control->report_every
                        : static_cast<std::uint64_t>(totals().weigh_tick(record, sample));
    if (sample.weight == 0) return;
    image.sampled->runtimes.deliver(std::move(sample), record, batch);
  }

  void stop() override {
    WaitSource::stop();
    if (ticks_) ticks_->stop();
    has_stopped_ = true;
  }

  void finish(Nanos end, Batch& batch) override {
    WaitSource::finish(end, batch);
    virtual_threads_->finish(end, batch);
  }

  [[nodiscard]] std::uint64_t map_bytes() const override {
    return WaitSource::map_bytes() + wakers_.map_bytes();
  }

 private:
  std::vector<StagedWaker> wakers_of_ended(SampledProcess& process, const RawSample& end,
                                           TimeRange time, Batch& batch) override {
    return wakers_.of_ended(process, end, time, batch);
  }

  std::vector<StagedWaker> wakers_of_lasting(SampledProcess& process, Pid inner_tid, TimeRange time,
                                             Batch& batch) override {
    return wakers_.of_lasting(process, inner_tid, time, batch);
  }

  void add_event_frames(StagedSample& sample, const RawSample& /*input*/) override {
    sample.in_scheduler = true;
  }

  const EventOptions& options_;
  std::unique_ptr<Collector> ticks_;
  Wakers wakers_;
  std::shared_ptr<VirtualThreadSampler> virtual_threads_;
  std::optional<SelfInterrupts> interrupts_;
  bool has_stopped_ = false;
};

// Linux has had it since 6.16.
bool has_hook_after_switch() {
  return std::getenv("JVMBPF_WALK_AT_SWITCH_OUT") == nullptr &&
         libbpf_find_vmlinux_btf_id("sched_exit_tp", BPF_TRACE_RAW_TP) > 0;
}

}  // namespace

Result<std::unique_ptr<EventSource>> make_wall_event(const EventRequest& request, EventId id,
                                                     Session& session) {
  if (request.every) {
    return usage_error("-e " + request.name + " takes no every=").with_hint("set its rate with -F");
  }
  const bool in_interrupt = !has_hook_after_switch();
  const wait_config config{.min = static_cast<__u64>(request.min.value_or(0)),
                           .event = raw(id),
                           .walk_in_interrupt = in_interrupt};
  const std::vector<WaitProgram> hooks{
      in_interrupt ? &WaitProgramSet::on_self_interrupt : &WaitProgramSet::on_running_again,
      &WaitProgramSet::on_thread_exit,
      &WaitProgramSet::on_timer,
      &WaitProgramSet::on_segment,
      &WaitProgramSet::on_waking,
      &WaitProgramSet::on_switch,
      &WaitProgramSet::on_new_thread};
  TRY_VALUE(programs,
            WaitPrograms::load(session.source, config, hooks, &WaitProgramSet::list_off_cpu));
  std::unique_ptr<Collector> ticks;
  if (request.name == "wall") {
    TRY_VALUE(made, session.source.open_ticks(id, session.options.period()));
    ticks = std::move(made);
  }
  TRY_VALUE(handoffs, Handoffs::of(session));
  auto event = std::make_unique<WallEvent>(session, std::move(programs), std::move(ticks),
                                           in_interrupt, id, std::move(handoffs));
  TRY(event->prepare());
  return {std::move(event)};
}

}  // namespace jvmbpf
