#include "userspace/record/timers/timer_recorder.h"

#include <fmt/core.h>

#include <limits>
#include <list>

#include "base/clock.h"
#include "userspace/record/machine.h"
#include "userspace/record/pipeline/naming_stage.h"
#include "userspace/record/timers/descendants.h"
#include "userspace/record/timers/timed_jvm.h"

namespace jvmbpf {
namespace {

constexpr Nanos kTimerRound = 25 * kMillisecond;  // Copies of stacks fill an agent's ring quickly.
constexpr Nanos kTimerChunk = 900 * kMillisecond;
constexpr Nanos kNoDeadline = std::numeric_limits<Nanos>::max();

bool timers_can_serve(const RecordOptions& options, const Target& target,
                      const RecordHooks& hooks) {
  const EventRequest& event = options.events.front();
  return target.kind() == TARGET_PROCESSES && options.events.size() == 1 && event.name == "cpu" &&
         !event.min && !event.every && options.begin_function.empty() &&
         hooks.rotation == nullptr &&
         (options.java == JavaMode::kAuto || options.java == JavaMode::kAgct);
}

class TimerRecording {
 public:
  TimerRecording(const RecordOptions& options, Target& target, const RecordHooks& hooks,
                 const Error& no_bpf)
      : options_(options), target_(target), hooks_(hooks), no_bpf_(no_bpf) {
    if (target.follows_children()) descendants_.emplace(*target.command());
  }

  // Until one JVM is sampled. Before that there is no file, so a failure destroys none.
  Result<void> connect();
  Result<void> run(ChildCommand* unreleased);

 private:
  [[nodiscard]] Nanos deadline_from(Nanos start) const {
    return options_.duration ? start + *options_.duration : kNoDeadline;
  }
  void report(const Error& failure);
  void read_round();

  const RecordOptions& options_;
  Target& target_;
  const RecordHooks& hooks_;
  const Error& no_bpf_;
  FrameTable frames_;
  MappedFiles files_;
  std::optional<DescendantJvms> descendants_;
  Nanos next_search_ = 0;
  std::list<TimedJvm> jvms_;
  bool is_sampling_ = false;
  std::optional<Error> first_failure_;  // Kept back until it is known not to end the recording.
  Batch batch_;
};

void TimerRecording::report(const Error& failure) {
  batch_.notes.push_back(failure.text());
  if (is_sampling_ || first_failure_) return hooks_.warn(failure.text());
  first_failure_ = failure;
}

void TimerRecording::read_round() {
  if (descendants_ && now() >= next_search_) {
    for (const Pid pid : descendants_->take_new())
      jvms_.emplace_back(pid, options_, files_, frames_);
    next_search_ = is_sampling_ ? now() + 100 * kMillisecond : 0;
  }
  jvms_.remove_if([&](TimedJvm& jvm) {
    const bool has_exited = jvm.has_exited();  // Its ring stays ours, with the last ticks in it.
    jvm.poll(batch_);
    is_sampling_ |= jvm.is_sampled();
    if (jvm.failure() && !has_exited) report(*jvm.failure());
    if (!jvm.failure() && !has_exited) return false;
    jvm.finish(batch_);
    return true;
  });
}

Result<void> TimerRecording::connect() {
  for (const Pid pid : target_.named_processes()) {
    if (has_jvm(pid)) {
      jvms_.emplace_back(pid, options_, files_, frames_);
    } else {
      report(no_bpf_.with_context(fmt::format("process {} is not a JVM of yours", raw(pid))));
    }
  }
  const Nanos deadline = descendants_ ? deadline_from(now()) : kNoDeadline;
  for (Nanos advice_at = now() + 3 * kSecond; now() < deadline;) {
    read_round();
    if (is_sampling_) {
      if (first_failure_) hooks_.warn(first_failure_->text());
      return {};
    }
    if (jvms_.empty() && !descendants_) break;
    if (jvms_.empty() && !first_failure_ && now() >= advice_at) {
      hooks_.warn("waiting for the command to start a JVM, since nothing else can be sampled: " +
                  no_bpf_.text());
      advice_at = kNoDeadline;
    }
    if (target_.end_watch().wait_for_end(now() + 5 * kMillisecond, hooks_.stop_fd, {})) break;
  }
  return first_failure_.value_or(
      no_bpf_.with_context("no JVM ran for long enough to be sampled by its agent"));
}

Result<void> TimerRecording::run(ChildCommand* unreleased) {
  RecordingHeader header{
      .info = describe_machine(),
      .events = {{"cpu", "ns", static_cast<std::uint64_t>(options_.period())}},
      .notes = {
          "kernel frames are missing, and only JVMs were sampled, by their agent's CPU timers; "
          "for all of it, " +
          no_bpf_.hint()}};
  header.info.command_line = options_.command_line;
  const Nanos start = now();
  TRY_VALUE(output,
            RecordingOutput::create(std::move(header), frames_, hooks_.output, nullptr, start));
  sampler_state unused{};
  NamingStage naming{std::move(output), frames_, unused};
  if (unreleased != nullptr) TRY(unreleased->release());
  TRY(hooks_.started());

  const Nanos deadline = deadline_from(start);
  std::uint64_t lost = 0;
  for (Nanos next_chunk = start; !naming.failed() && now() < deadline;) {
    read_round();
    if (const Nanos time = now(); time >= next_chunk) {
      lost += batch_.lost["ring full"];
      batch_.flush_at = time;
      batch_.unused_files = files_.sweep(time);
      naming.submit(std::exchange(batch_, {}));
      next_chunk = time + kTimerChunk;
      hooks_.progress({time - start, naming.samples_written(), lost});
    }
    if (target_.end_watch().wait_for_end(std::min(now() + kTimerRound, deadline), hooks_.stop_fd,
                                         {}))
      break;
  }
  const Nanos end = now();
  for (TimedJvm& jvm : jvms_) jvm.finish(batch_);
  naming.submit(std::move(batch_));
  return naming.finish(end, 0);
}

}  // namespace

Result<void> record_with_timers(const RecordOptions& options, Target& target, ChildCommand* command,
                                const RecordHooks& hooks, const Error& no_bpf) {
  if (!timers_can_serve(options, target, hooks)) return no_bpf;
  if (command != nullptr && (target.follows_children() || options.delay > 0)) {
    TRY(std::exchange(command, nullptr)->release());
  }
  TRY(target.end_watch().wait_out_delay(options.delay, hooks.stop_fd));
  TimerRecording recording{options, target, hooks, no_bpf};
  TRY(recording.connect());
  return recording.run(command);
}

}  // namespace jvmbpf
