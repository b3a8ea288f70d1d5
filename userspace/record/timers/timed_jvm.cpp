#include "userspace/record/timers/timed_jvm.h"

#include <fmt/core.h>
#include <poll.h>

#include <algorithm>
#include <cstring>

#include "base/clock.h"
#include "base/file.h"
#include "base/units.h"
#include "symbolizer/hotspot/jvm_description.h"
#include "symbolizer/stitch/record_reader.h"
#include "userspace/record/jvm/java_command.h"
#include "userspace/record/jvm/jvm_facts.h"
#include "userspace/record/target/cgroups.h"

namespace jvmbpf {
namespace {

constexpr Nanos kTimedNameLifetime = 5 * kSecond;  // Renaming a Java thread may leave its comm.
constexpr Nanos kLongestTick = 3600 * kSecond;

// 0 once it has gone.
Nanos cpu_time_of_process(Pid pid) {
  clockid_t clock{};
  return ::clock_getcpuclockid(static_cast<pid_t>(pid), &clock) == 0 ? now(clock) : 0;
}

}  // namespace

TimedJvm::TimedJvm(Pid pid, const RecordOptions& options, MappedFiles& files, FrameTable& frames)
    : pid_(pid),
      options_(options),
      files_(files),
      frames_(frames),
      handle_(open_pidfd(pid)),
      description_{.pid = pid,
                   .name = main_class_or_jar(pid).value_or(read_program_name(pid).value_or("java")),
                   .cgroup = cgroup_label(read_memberships(pid), 0)},
      inner_threads_(pid) {
  const JavaPlan plan = plan_java_profiling(read_jvm_facts(pid, nullptr, StackCopy{{}, {}}),
                                            {.mode = JavaMode::kAgct});
  if (!plan.use_agent) {
    fail(Error{"it does not accept an agent"}.with_hint(
        "start it with -agentpath (see `jvmbpf agent --help`), or use sudo"));
    return;
  }
  link_.emplace(
      pid, AgentOptions{.request = {.wanted = channel::kTimers,
                                    .timer_period = static_cast<std::uint32_t>(options.period())}});
}

void TimedJvm::fail(const Error& cause) {
  failure_ = cause.with_context(
      fmt::format("cannot sample {} ({}) without BPF", description_.name, raw(pid_)));
}

bool TimedJvm::has_exited() const {
  pollfd exit{.fd = handle_ ? handle_->get() : -1, .events = POLLIN};
  return !handle_ || ::poll(&exit, 1, 0) > 0;
}

void TimedJvm::open_from_outside() {
  const auto maps = read_file(proc_path(pid_, "maps"));
  const auto mappings = maps ? JvmMappings::find(*maps) : std::nullopt;
  if (!mappings) return;
  auto opened = RunningJvm::open(pid_, *mappings);
  if (!opened) return;
  const RunningJvm& jvm = outside_.emplace(std::move(*opened));
  const JvmDescription described = describe_jvm(jvm.vm(), jvm.memory());
  description_.jvm->version = described.version;
  description_.jvm->vm_name = described.vm_name;
  description_.jvm->flags = described.flags;
  if (auto names = JavaThreadNames::create(jvm.vm(), jvm.memory()))
    thread_names_.emplace(std::move(*names));
}

void TimedJvm::begin_sampling(Batch& batch) {
  if ((link_->control()->granted & channel::kTimers) == 0) {
    return fail(
        Error{"its agent is from an older release"}.with_hint("restart the JVM, or use sudo"));
  }
  if (!link_->answers_signals())
    return fail(Error{"its agent cannot use AsyncGetCallTrace or SIGURG"});
  first_cpu_time_ = cpu_time_of_process(pid_);
  stacks_.emplace(pid_, options_.max_depth, *link_->feed(), files_, frames_);
  description_.jvm = JvmInfo{.mode = std::string{to_string(JavaMode::kAgct)}, .agent = true};
  open_from_outside();
  batch.processes.push_back({slot_, description_});
}

// A span brings no `comm`.
std::shared_ptr<ThreadSlot> TimedJvm::thread_of(std::uint32_t inner_tid,
                                                std::optional<std::string> comm, Batch& batch) {
  KnownThread& thread = threads_[inner_tid];
  const bool renamed = comm && *comm != thread.comm;
  if (thread.slot && !renamed && now() - thread.named < kTimedNameLifetime) return thread.slot;
  thread.named = now();
  if (comm) thread.comm = std::move(*comm);
  const auto java_name = thread_names_ ? thread_names_->name(inner_tid, thread.comm) : std::nullopt;
  if (!thread.slot || renamed || (java_name && *java_name != thread.name)) {
    if (!thread.slot) thread.slot = std::make_shared<ThreadSlot>(ThreadSlot{slot_});
    thread.name = java_name.value_or(thread.comm);
    batch.threads.push_back(
        {thread.slot, inner_threads_.find(inner_tid).value_or(Pid{inner_tid}), thread.name});
  }
  return thread.slot;
}

void TimedJvm::add_tick(std::string_view record, Batch& batch) {
  RecordReader reader{record};
  const auto tick = reader.take<channel::Tick>();
  const Nanos offset = link_->feed()->clock_offset;
  if (!reader.ok() || tick.time < 0 || tick.time > now() + offset) return;
  const Nanos weight = std::min<Nanos>(tick.periods * options_.period(), kLongestTick);
  StagedSample sample{
      .thread = thread_of(tick.tid, std::string{tick.comm, ::strnlen(tick.comm, sizeof(tick.comm))},
                          batch),
      .time = tick.time - offset,
      .weight = static_cast<std::uint64_t>(weight),
      .cpu = static_cast<std::uint16_t>(tick.cpu)};
  stacks_->build(tick, reader.rest(), sample);
  batch.samples.push_back(std::move(sample));
  sampled_time_ += weight;
}

void TimedJvm::poll(Batch& batch) {
  if (failure_) return;
  const Nanos time = now();
  link_->poll();
  if (link_->failure()) return fail(*link_->failure());
  if (!stacks_ && link_->feed() != nullptr) begin_sampling(batch);
  if (!stacks_) return;

  last_cpu_time_ = std::max(last_cpu_time_, cpu_time_of_process(pid_));
  for (const std::string& tick : link_->take_records(channel::RecordType::kTick))
    add_tick(tick, batch);
  count_new_losses("ring full", link_->control()->lost_ticks, lost_ticks_, batch);
  spans_.read(
      *link_, [&](std::uint32_t tid) { return thread_of(tid, std::nullopt, batch); }, batch);

  if (time < next_cleaning_) return;
  next_cleaning_ = time + kSecond / 2;
  link_->feed()->answers.forget_before(time - kSecond / 2);
  link_->feed()->code.forget_before(time - 4 * kSecond);
  absl::erase_if(threads_,
                 [&](const auto& thread) { return thread.second.named < time - 60 * kSecond; });
}

void TimedJvm::finish(Batch& batch) {
  poll(batch);
  if (stacks_) {
    description_.notes = link_->notes();
    if (failure_) description_.notes.push_back(failure_->text());
    const Nanos used = last_cpu_time_ - first_cpu_time_;
    if (const Nanos unseen = used - sampled_time_; unseen > std::max(used / 10, kSecond / 4)) {
      description_.notes.push_back(
          fmt::format("{} of its {} of CPU time has no samples: timers miss threads that are "
                      "short-lived, block "
                      "SIGURG or exceed half of `ulimit -i`; use sudo to see them",
                      format_duration(unseen), format_duration(used)));
    }
    batch.processes.push_back({slot_, description_});
  }
  stacks_.reset();
  link_.reset();
}

}  // namespace jvmbpf
