#include "userspace/record/recorder.h"

#include <poll.h>
#include <sys/resource.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <limits>

#include "base/clock.h"
#include "symbolizer/unwind/replay_folder.h"
#include "userspace/record/kernel/kernel_support.h"
#include "userspace/record/pipeline/machine.h"
#include "userspace/record/pipeline/naming_stage.h"
#include "userspace/record/pipeline/record_buffer.h"
#include "userspace/record/pipeline/resolver.h"
#include "userspace/record/target/target.h"

namespace jvmbpf {
namespace {

constexpr Nanos kRoundInterval = 100 * kMillisecond;  // Unless the kernel side wakes us.
constexpr Nanos kChunkInterval = 900 * kMillisecond;  // So a kill loses less than a second.
constexpr std::size_t kRoundBytes = 1 << 20;
constexpr int kReaderNiceness = -15;

// Room for half a second of samples a hundred frames deep, and the stack copies of a start.
std::uint32_t ring_bytes_for(std::uint32_t frequency, std::uint32_t cpus) {
  const std::uint64_t wanted = std::uint64_t{frequency} * cpus * 1024;
  return static_cast<std::uint32_t>(
      std::bit_ceil(std::clamp<std::uint64_t>(wanted, 4 << 20, 128 << 20)));
}

// Each sampled file is held open.
void raise_descriptor_limit() {
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

// Sleeps until `deadline` or until one of `wake_fds` is readable. True if the recording is to end.
bool wait_for_end(Nanos deadline, int stop_fd, Target& target,
                  std::initializer_list<int> wake_fds) {
  std::vector<pollfd> events{{stop_fd, POLLIN, 0}};
  for (const int fd : wake_fds) events.push_back({fd, POLLIN, 0});
  for (const Fd& handle : target.end_handles()) events.push_back({handle.get(), POLLIN, 0});
  const Nanos left = std::max<Nanos>(deadline - now(), 0);
  const timespec timeout{left / kSecond, left % kSecond};
  ::ppoll(events.data(), events.size(), &timeout, nullptr);
  const auto handles = std::span{events}.subspan(1 + wake_fds.size());
  const bool check_target = handles.empty() || std::ranges::any_of(handles, &pollfd::revents);
  return events.front().revents != 0 || (check_target && target.has_ended());
}

// The reader thread's loop.
class Reader {
 public:
  Reader(const RecordOptions& options, Sampler& sampler, Sideband& sideband, Resolver& resolver,
         NamingStage& naming)
      : options_(options),
        sampler_(sampler),
        sideband_(sideband),
        resolver_(resolver),
        naming_(naming) {}

  Nanos run(Nanos start, Target& target, const RecordHooks& hooks) {
    const Nanos deadline =
        options_.duration ? start + *options_.duration : std::numeric_limits<Nanos>::max();
    // The first readings are soon, since throttling counts from them.
    Nanos next_chunk = start + 2 * kRoundInterval;
    for (bool ended = false; !ended && !naming_.failed() && now() < deadline;) {
      std::atomic_ref{sampler_.tables().state.reader_asleep}.store(1);
      const Nanos wake =
          read_round() ? 0 : std::min({now() + kRoundInterval, next_chunk, deadline});
      if (now() >= next_chunk) {
        if (const auto followed = target.follow_container(sampler_); !followed) {
          batch_.notes.push_back("a restarted container is not sampled: " +
                                 followed.error().text());
        }
        end_chunk(now());
        next_chunk = now() + kChunkInterval;
        hooks.progress({now() - start, naming_.samples_written(), counted_.ring_full});
      }
      // The ring stays readable while it holds records, so it is emptied just before the wait.
      ended = wait_for_end(wake, hooks.stop_fd, target, {sampler_.wake_fd(), sideband_.wake_fd()});
    }
    const Nanos end = now();
    sampler_.stop();
    while (read_round()) {
    }
    resolver_.finish(batch_);
    take_readings(end);
    naming_.submit(std::move(batch_));
    return end;
  }

 private:
  // True if more records are waiting.
  bool read_round() {
    records_.clear();
    const bool more = sampler_.consume(kRoundBytes, [&](auto record) { records_.add(record); });
    resolver_.resolve(records_.samples(), batch_);
    // Waking the other thread costs about as much as naming ten samples.
    if (batch_.samples.size() >= 512) naming_.submit(std::exchange(batch_, {}));
    return more;
  }

  void take_readings(Nanos time) {
    const sampler_counters totals = sampler_.counters();
    batch_.lost["ring full"] += totals.ring_full - counted_.ring_full;
    if (const auto ticks = static_cast<Nanos>(totals.outside_ticks - counted_.outside_ticks)) {
      batch_.readings.push_back({kGaugeOutside, nullptr, time, ticks * options_.period()});
    }
    counted_ = totals;
    gauges_.read_machine(time, batch_);
    resolver_.sweep(time, batch_, [&](SampledProcess& process) {
      gauges_.read_throttling(process, time, batch_);
    });
    gauges_.forget_unused(time);
  }

  void end_chunk(Nanos time) {
    take_readings(time);
    for (const auto& followed : {sideband_.follow_online_cpus(), sampler_.start()}) {
      if (!followed && !std::exchange(cpu_is_missed_, true)) {
        batch_.notes.push_back("a CPU that came online is not sampled: " + followed.error().text());
      }
    }
    batch_.flush_at = time;
    naming_.submit(std::exchange(batch_, {}));
  }

  const RecordOptions& options_;
  Sampler& sampler_;
  Sideband& sideband_;
  Resolver& resolver_;
  NamingStage& naming_;
  TimeGauges gauges_;
  RecordBuffer records_;
  Batch batch_;
  sampler_counters counted_{};
  bool cpu_is_missed_ = false;
};

}  // namespace

Result<void> record(const RecordOptions& options, ChildCommand* command, const RecordHooks& hooks) {
  TRY_VALUE(target, Target::find(options.target, command));
  TRY(check_kernel_support());
  TRY(ReplayFolder::prepare(options.cut_stack_directory));
  raise_descriptor_limit();
  RecordingInfo info = describe_machine();
  const sampler_config config{.period = static_cast<__u64>(options.period()),
                              .target = target.kind(),
                              .pid_namespace = nested_pid_namespace().value_or(0),
                              .cgroup_hierarchy = target.cgroup_hierarchy(),
                              .max_depth = options.max_depth,
                              .ring_bytes = ring_bytes_for(options.frequency, info.cpus),
                              .copy_cut_stacks = !options.cut_stack_directory.empty()};
  TRY_VALUE(sampler, Sampler::load(config, target.follows_children()));
  TRY(target.install(sampler));

  if (options.delay > 0) {
    if (command != nullptr) TRY(std::exchange(command, nullptr)->release());
    for (const Nanos begin = now() + options.delay; now() < begin;) {
      if (wait_for_end(begin, hooks.stop_fd, target, {})) {
        return Error{"it ended before --delay had passed, so nothing was recorded"}.with_hint(
            "use a shorter delay");
      }
    }
  }

  FrameTable frames;
  TRY_VALUE(sideband, Sideband::open());
  Resolver resolver{options, config.cgroup_hierarchy, sampler, sideband, frames};
  for (const Pid pid : target.named_processes()) resolver.prepare(pid);

  info.command_line = options.command_line;
  info.start_unix_time = now(CLOCK_REALTIME);
  const Nanos start = now();
  TRY_VALUE(writer, RecordingWriter::create(info, frames, hooks.output));
  if (config.pid_namespace != 0 && target.kind() != TARGET_PROCESSES) {
    constexpr std::string_view kPartialView =
        "jvmbpf runs in a PID namespace of its own, so it sees only part of the machine; share the "
        "host's (docker --pid=host, hostPID: true) to see all";
    writer.add_note(kPartialView);
    hooks.warn(kPartialView);
  }
  NamingStage naming{std::move(writer), start, options.period(), frames, sampler.tables().state};
  Reader reader{options, sampler, sideband, resolver, naming};
  TRY(sampler.start());
  if (command != nullptr) TRY(command->release());
  TRY(hooks.started());

  // Code and processes must be read before they go, even when every CPU is busy.
  ::setpriority(PRIO_PROCESS, static_cast<id_t>(::gettid()), kReaderNiceness);
  const Nanos end = reader.run(start, target, hooks);
  return naming.finish(end, sampler.map_bytes());
}

}  // namespace jvmbpf
