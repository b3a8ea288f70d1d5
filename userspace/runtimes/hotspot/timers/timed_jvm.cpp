#include "userspace/runtimes/hotspot/timers/timed_jvm.h"

#include <fmt/core.h>
#include <poll.h>

#include <algorithm>
#include <csignal>
#include <cstring>

#include "base/clock.h"
#include "base/file.h"
#include "base/units.h"
#include "symbolizer/hotspot/jvm_description.h"
#include "symbolizer/jit/record_reader.h"
#include "userspace/runtimes/hotspot/java_command.h"
#include "userspace/runtimes/hotspot/jvm_facts.h"
#include "userspace/system/cgroups.h"
#include "userspace/system/service_name.h"

namespace jvmbpf {
namespace {

// 0 once it has gone.
Nanos cpu_time_of_process(Pid pid) {
  clockid_t clock{};
  return ::clock_getcpuclockid(static_cast<pid_t>(pid), &clock) == 0 ? now(clock) : 0;
}

Nanos kernel_tick() {
  timespec resolution{};
  ::clock_getres(CLOCK_MONOTONIC_COARSE, &resolution);
  return resolution.tv_nsec;
}

}  // namespace

TimedJvm::TimedJvm(Pid pid, Nanos period, std::uint32_t max_depth, MappedFiles& files,
                   FrameTable& frames)
    : pid_(pid),
      period_(period),
      max_depth_(max_depth),
      files_(files),
      frames_(frames),
      handle_(open_pidfd(pid)),
      description_{.pid = pid,
                   .name = main_class_or_jar(pid).value_or(read_program_name(pid).value_or("java")),
                   .cgroup = cgroup_label(read_memberships(pid), 0),
                   .service = read_service_name(pid)},
      inner_threads_(pid),
      weights_(period, kernel_tick()) {
  const JavaPlan plan = plan_java_profiling(read_jvm_facts(pid, nullptr, StackCopy{{}, {}}),
                                            {.mode = JavaMode::kAgct});
  if (!plan.use_agent) {
    fail(Error{"it does not accept an agent"}.with_hint(
        "start it with -agentpath (see `jvmbpf agent --help`), or use sudo"));
    return;
  }
  link_.emplace(pid, AgentOptions{.request = {.wanted = channel::kTimers,
                                              .timer_period = static_cast<std::uint32_t>(period)}});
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
  stacks_->read_code_of(jvm);
  const JvmDescription described = describe_jvm(jvm.vm(), jvm.memory());
  description_.jvm->version = described.version;
  description_.jvm->vm_name = described.vm_name;
  description_.jvm->flags = described.flags;
  if (auto names = JavaThreadNames::create(jvm.vm(), jvm.memory()))
    thread_names_.emplace(std::move(*names));
}

void TimedJvm::begin_sampling(Batch& batch) {
  if (!link_->answers_signals())
    return fail(Error{"its agent cannot use AsyncGetCallTrace or SIGURG"});
  first_cpu_time_ = cpu_time_of_process(pid_);
  stacks_.emplace(pid_, max_depth_, *link_->feed(), files_, frames_);
  description_.jvm = JvmInfo{.mode = std::string{to_string(JavaMode::kAgct)}, .agent = true};
  open_from_outside();
  batch.processes.push_back({slot_, description_});
}

// A span has no `tick`.
std::shared_ptr<ThreadSlot> TimedJvm::thread_of(std::uint32_t inner_tid, const channel::Tick* tick,
                                                Batch& batch) {
  auto& thread = threads_[inner_tid];
  thread.last_sample = tick != nullptr ? tick->time - link_->feed()->clock_offset : now();
  const char* comm = tick != nullptr ? tick->comm : thread.comm.data();
  const auto runtime_name = [&](std::string_view name) {
    return thread_names_ ? thread_names_->name(inner_tid, name) : std::nullopt;
  };
  follow_thread_name(thread,
                     {slot_,
                      inner_threads_.find(inner_tid).value_or(Pid{inner_tid}),
                      thread.last_sample,
                      {comm, ::strnlen(comm, thread.comm.size() - 1)},
                      runtime_name},
                     batch);
  return thread.slot;
}

void TimedJvm::add_ticks(Batch& batch) {
  const Nanos offset = link_->feed()->clock_offset;
  const std::vector<std::string> records = link_->take_records(channel::RecordType::kTick);
  std::vector<channel::Tick> ticks;
  std::vector<std::string_view> stacks;
  for (const std::string& record : records) {
    RecordReader reader{record};
    const auto tick = reader.take<channel::Tick>();
    if (!reader.ok() || tick.time < 0 || tick.time > now() + offset) continue;
    ticks.push_back(tick);
    stacks.push_back(reader.rest());
  }
  const std::vector<Nanos> weights =
      weights_.weigh(ticks, last_cpu_time_ - first_cpu_time_, [&](std::uint32_t inner_tid) {
        const auto tid = inner_threads_.find(inner_tid);
        return !tid || ::tgkill(static_cast<pid_t>(pid_), static_cast<pid_t>(*tid), 0) != 0;
      });
  stacks_->begin_batch();
  for (std::size_t i = 0; i < ticks.size(); ++i) {
    if (weights[i] == 0) continue;
    const channel::Tick& tick = ticks[i];
    StagedSample sample{.thread = thread_of(tick.tid, &tick, batch),
                        .time = tick.time - offset,
                        .weight = static_cast<std::uint64_t>(weights[i]),
                        .cpu = tick.cpu};
    stacks_->build(tick, stacks[i], sample);
    batch.samples.push_back(std::move(sample));
  }
}

void TimedJvm::poll(Batch& batch) {
  if (failure_) return;
  const Nanos time = now();
  link_->poll();
  if (link_->failure()) return fail(*link_->failure());
  if (!stacks_ && link_->feed() != nullptr) begin_sampling(batch);
  if (!stacks_) return;

  last_cpu_time_ = std::max(last_cpu_time_, cpu_time_of_process(pid_));
  add_ticks(batch);
  count_new_losses(kLostRingFull, link_->control()->lost_ticks, lost_ticks_, batch);
  spans_.read(
      *link_,
      [&](std::uint32_t tid, std::uint64_t virtual_id) {
        return virtual_id == 0 ? thread_of(tid, nullptr, batch) : nullptr;
      },
      batch);

  if (time < next_cleaning_) return;
  next_cleaning_ = time + kSecond / 2;
  link_->feed()->answers.forget_before(time - kSecond / 2);
  link_->feed()->code.forget_before(time - 4 * kSecond);
  absl::erase_if(threads_, [&](const auto& thread) {
    return thread.second.last_sample < time - 60 * kSecond;
  });
}

// So that the process's total is right, and the shares of what was seen are not too high.
void TimedJvm::add_unseen_time(Nanos time, Batch& batch) {
  const auto thread = std::make_shared<ThreadSlot>(ThreadSlot{slot_});
  batch.threads.push_back({thread, pid_, "[unseen threads]"});
  const FrameId frame =
      frames_.intern({.name = "[unknown]", .kind = FrameKind::kNative, .flags = kFrameUnnamed});
  batch.samples.push_back({.thread = thread,
                           .time = now() - kMillisecond,
                           .weight = static_cast<std::uint64_t>(time - time % period_),
                           .cut_reason = "no timer",
                           .sites = {Site::named(frame)}});
}

void TimedJvm::finish(Batch& batch) {
  poll(batch);
  if (stacks_) {
    description_.notes = link_->notes();
    if (failure_) description_.notes.push_back(failure_->text());
    const Nanos used = last_cpu_time_ - first_cpu_time_;
    if (const Nanos unseen = weights_.unseen();
        unseen > std::max({used / 100, 4 * period_, kSecond / 20})) {
      add_unseen_time(unseen, batch);
      description_.notes.push_back(
          fmt::format("{} of its {} of CPU time has no stacks: timers miss threads that block "
                      "SIGURG, exceed half of `ulimit -i`, or are starting or ending; use sudo "
                      "to see them",
                      format_duration(unseen), format_duration(used)));
    }
    batch.processes.push_back({slot_, description_});
  }
  stacks_.reset();
  link_.reset();
}

}  // namespace jvmbpf
