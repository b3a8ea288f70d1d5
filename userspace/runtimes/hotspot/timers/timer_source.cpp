#include "userspace/runtimes/hotspot/timers/timer_source.h"

#include <fmt/core.h>

#include <limits>
#include <list>

#include "base/clock.h"
#include "userspace/runtimes/hotspot/timers/descendants.h"
#include "userspace/runtimes/hotspot/timers/timed_jvm.h"

namespace jvmbpf {
namespace {

constexpr Nanos kTimerRound = 25 * kMillisecond;  // Copies of stacks fill an agent's ring quickly.
constexpr Nanos kNoDeadline = std::numeric_limits<Nanos>::max();

class TimerSource final : public Source {
 public:
  TimerSource(TimerOptions options, MappedFiles& files, FrameTable& frames)
      : options_(std::move(options)), files_(files), frames_(frames) {
    if (options_.command) descendants_.emplace(*options_.command);
  }

  [[nodiscard]] bool needs_running_command() const override { return options_.command.has_value(); }
  // Until one JVM is sampled. Before that there is no file, so a failure destroys none.
  Result<void> connect(Batch& first) override;
  [[nodiscard]] std::vector<std::string> notes() const override {
    return {
        "kernel frames are missing, and only JVMs were sampled, by their agent's CPU timers; "
        "for all of it, " +
        options_.no_bpf.hint()};
  }
  [[nodiscard]] Result<SharedBpf> bpf() const override { return options_.no_bpf; }

  bool read(std::size_t /*byte_limit*/, const RecordHandler& /*handle*/) override { return false; }
  std::vector<SidebandEvent> process_events() override { return {}; }
  [[nodiscard]] bool tells_of_processes() const override { return false; }
  [[nodiscard]] SharedTables tables() override { return tables_.view(); }

  void each_round(Batch& batch) override;
  [[nodiscard]] Nanos wants_round_by() const override { return now() + kTimerRound; }
  void each_chunk(Nanos /*time*/, Batch& batch) override { batch.lost.try_emplace(kLostRingFull); }
  void stop() override { descendants_.reset(); }
  void finish(Nanos /*end*/, Batch& batch) override {
    for (TimedJvm& jvm : jvms_) jvm.finish(batch);
  }

 private:
  void add_jvm(Pid pid) {
    jvms_.emplace_back(pid, options_.period, options_.max_depth, files_, frames_);
  }
  void report(const Error& failure, Batch& batch);

  const TimerOptions options_;
  MappedFiles& files_;
  FrameTable& frames_;
  HostTables tables_;
  std::optional<DescendantJvms> descendants_;
  Nanos next_search_ = 0;
  std::list<TimedJvm> jvms_;
  bool is_sampling_ = false;
  std::optional<Error> first_failure_;  // Kept back until it is known not to end the recording.
};

void TimerSource::report(const Error& failure, Batch& batch) {
  batch.notes.push_back(failure.text());
  if (is_sampling_ || first_failure_) return options_.warn(failure.text());
  first_failure_ = failure;
}

void TimerSource::each_round(Batch& batch) {
  if (descendants_ && now() >= next_search_) {
    for (const Pid pid : descendants_->take_new()) add_jvm(pid);
    next_search_ = is_sampling_ ? now() + 100 * kMillisecond : 0;
  }
  jvms_.remove_if([&](TimedJvm& jvm) {
    const bool has_exited = jvm.has_exited();  // Its ring stays ours, with the last ticks in it.
    jvm.poll(batch);
    is_sampling_ |= jvm.is_sampled();
    if (jvm.failure() && !has_exited) report(*jvm.failure(), batch);
    if (!jvm.failure() && !has_exited) return false;
    jvm.finish(batch);
    return true;
  });
}

Result<void> TimerSource::connect(Batch& first) {
  const Error& no_bpf = options_.no_bpf;
  for (const Pid pid : options_.processes) {
    if (has_jvm(pid)) {
      add_jvm(pid);
    } else {
      report(no_bpf.with_context(fmt::format("process {} is not a JVM of yours", raw(pid))), first);
    }
  }
  const Nanos deadline =
      descendants_ && options_.duration ? now() + *options_.duration : kNoDeadline;
  for (Nanos advice_at = now() + 3 * kSecond; now() < deadline;) {
    each_round(first);
    if (is_sampling_) {
      if (first_failure_) options_.warn(first_failure_->text());
      return {};
    }
    if (jvms_.empty() && !descendants_) break;
    if (jvms_.empty() && !first_failure_ && now() >= advice_at) {
      options_.warn("waiting for the command to start a JVM, since nothing else can be sampled: " +
                    no_bpf.text());
      advice_at = kNoDeadline;
    }
    if (options_.end_watch.wait_for_end(now() + 5 * kMillisecond, options_.stop_fd, {})) break;
  }
  return first_failure_.value_or(
      no_bpf.with_context("no JVM ran for long enough to be sampled by its agent"));
}

}  // namespace

std::unique_ptr<Source> make_timer_source(TimerOptions options, MappedFiles& files,
                                          FrameTable& frames) {
  return std::make_unique<TimerSource>(std::move(options), files, frames);
}

}  // namespace jvmbpf
