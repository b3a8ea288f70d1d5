#include "userspace/record/events/waits/wait_source.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include <algorithm>
#include <cstring>
#include <limits>
#include <thread>

#include "base/clock.h"
#include "base/embedded.h"
#include "base/file.h"
#include "userspace/record/pipeline/record_buffer.h"
#include "userspace/record/pipeline/resolver.h"
#include "userspace/record/target/target.h"

namespace jvmbpf {

EMBEDDED_FILE(waits_object)

namespace {

static_assert(WAIT_RUNNABLE == raw(ThreadState::kRunnable) &&
              WAIT_SLEEPING == raw(ThreadState::kSleeping) &&
              WAIT_DISK == raw(ThreadState::kDiskWait));

constexpr Nanos kNoNewWaits = std::numeric_limits<Nanos>::max();  // As a least age.
constexpr Nanos kLongWait = 500 * kMillisecond;
constexpr Nanos kWalkingPerRound = 20 * kMillisecond;
constexpr Nanos kWalkingPerFile = 100 * kMillisecond;
constexpr std::size_t kMaxListingBytes = std::size_t{512} << 20;  // 400,000 threads.

// Listings are this far apart, so that their cost doesn't grow with the number of threads.
constexpr Nanos kPausePerWait = 4 * kMillisecond;
constexpr Nanos kPausePerTask = 200 * kMicrosecond;
constexpr Nanos kLongestPause = 30 * kSecond;

double walks_allowed_per_second(const RecordOptions& options) {
  return std::max(1000.0, 4.0 * options.frequency * std::thread::hardware_concurrency());
}

// How much of a wait to record, and what each part weighs.
struct WaitPortion {
  Nanos since;
  Nanos from;
  Nanos until;
  wait_detail detail;
  unsigned parts = WAIT_PICKED_BLOCKED | WAIT_PICKED_RUNNABLE;
  Nanos least_weight = 0;
  std::uint64_t times = 1;
};

void add_wait_samples(const StagedSample& stack, const WaitPortion& wait, Batch& batch) {
  const auto add = [&](unsigned part, Nanos from, Nanos until, ThreadState state) {
    if ((wait.parts & part) == 0 || until <= from) return;
    StagedSample& sample = batch.samples.emplace_back(stack);
    sample.time = from;
    sample.weight =
        static_cast<std::uint64_t>(std::max(until - from, wait.least_weight)) * wait.times;
    sample.state = state;
  };
  Nanos woken = wait.until;
  if (wait.detail.is.woken) woken = wait.since + static_cast<Nanos>(wait.detail.is.value);
  add(WAIT_PICKED_BLOCKED, wait.from, std::min(woken, wait.until),
      static_cast<ThreadState>(wait.detail.is.state));
  add(WAIT_PICKED_RUNNABLE, std::max(woken, wait.from), wait.until, ThreadState::kRunnable);
}

}  // namespace

Result<WaitPrograms> WaitPrograms::load(Session& session, const wait_config& config,
                                        std::vector<const char*> hooks, const char* iterator) {
  TRY_VALUE(programs, session.sampler.open_programs(waits_object()));
  programs.set_constants(".rodata.waits", config);
  for (const char* name : {"on_switch", "on_wakeup", "on_running_again", "list_off_cpu",
                           "on_io_entry", "on_io_exit", "list_io"}) {
    programs.load_only_if(name, false);
  }
  for (const char* name : hooks) programs.load_only_if(name, true);
  programs.load_only_if(iterator, true);
  if (iterator != std::string_view{"list_io"})
    bpf_map__set_max_entries(programs.map("io_calls"), 1);
  if (!config.walk_at_switch_out) bpf_map__set_max_entries(programs.map("switch_sites"), 1);
  TRY(programs.load());
  TRY_VALUE(control, programs.mapped<wait_control>("wait_controls"));
  TRY_VALUE(link, programs.attach(iterator));
  return WaitPrograms{std::move(programs), std::move(hooks), std::move(link), control.data(),
                      static_cast<Nanos>(config.min)};
}

WaitSource::WaitSource(Session& session, WaitPrograms programs, Nanos least_threshold)
    : session_(session),
      kernel_(std::move(programs)),
      budget_(least_threshold, walks_allowed_per_second(session.options)) {}

Result<void> WaitSource::start(Batch& batch) {
  kernel_.control->end = std::numeric_limits<Nanos>::max();
  each_round(batch);
  for (const char* name : kernel_.hooks) {
    TRY_VALUE(link, kernel_.programs.attach(name));
    hooks_.push_back(std::move(link));
  }
  // A command has yet to start: all that waits is the copy of us that will become it.
  const Target& target = session_.target;
  if (target.kind() == TARGET_PROCESSES && target.named_processes().empty() &&
      session_.options.delay == 0) {
    return {};
  }
  TRY(list(kNoNewWaits, batch));  // It starts the clock of each thread that is waiting already.
  TRY(list(0, batch));
  return {};
}

Nanos WaitSource::within_recording(Nanos time) const {
  return std::min(time, static_cast<Nanos>(kernel_.control->end));
}

// Returns how many waits there are.
Result<std::size_t> WaitSource::list(Nanos min_age, Batch& batch) {
  const Nanos time = now();
  kernel_.control->now = static_cast<__u64>(time);
  kernel_.control->min_age = static_cast<__u64>(min_age);
  kernel_.control->visited = 0;
  const Fd iterator{bpf_iter_create(bpf_link__fd(kernel_.iterator.get()))};
  if (!iterator) return Error::from_errno("cannot list the waiting threads");
  TRY_VALUE(bytes, read_all(iterator, kMaxListingBytes));

  std::string_view rest = bytes;
  const auto next = [&](auto& out) {
    if (rest.size() < sizeof(out)) return false;
    std::memcpy(&out, rest.data(), sizeof(out));
    rest.remove_prefix(sizeof(out));
    return true;
  };
  std::size_t count = 0;
  for (listed_wait listed{}; next(listed); ++count) {
    const Key key{Pid{listed.tid}, listed.since};
    OpenWait& wait = open_[key];
    wait.last_seen = time;
    if (listed.has_stack) {
      unwalked_.push_back({.wait = listed});
      next(unwalked_.back().stack);
    } else if (wait.listed) {
      extend(key, wait, listed.detail, time, batch);
    }
  }
  return count;
}

// The thread is still in the wait in which it was walked, so that walk was right.
void WaitSource::extend(const Key& key, OpenWait& wait, wait_detail detail, Nanos time,
                        Batch& batch) {
  const Nanos until = within_recording(time);
  const auto [tid, since] = key;
  if (!wait.listed || until <= wait.accounted_until) return;
  // An io_call is described only once.
  if (detail.is.state == WAIT_RUNNING) detail.is.state = raw(wait.listed->state) & 3U;
  add_wait_samples(*wait.listed, {since, wait.accounted_until, until, detail}, batch);
  wait.accounted_until = until;
  if (const auto process = wait.process.lock()) {
    // Or the thread would be forgotten, and come back as another.
    const auto thread = process->threads.find(tid);
    if (thread != process->threads.end()) thread->second.last_sample = time;
  }
}

void WaitSource::list_or_warn(Nanos min_age, Batch& batch) {
  const auto count = list(min_age, batch);
  if (count) {
    const Nanos pause = static_cast<Nanos>(*count) * kPausePerWait +
                        static_cast<Nanos>(kernel_.control->visited) * kPausePerTask;
    next_listing_ = now() + std::min(pause, kLongestPause);
  } else if (!std::exchange(has_warned_, true)) {
    batch.notes.push_back("threads that never woke are missing: " + count.error().text());
  }
}

void WaitSource::walk_until(Nanos deadline, Batch& batch) {
  for (; !unwalked_.empty() && now() < deadline; unwalked_.pop_front()) {
    auto& [wait, stack] = unwalked_.front();
    if (!open_.contains(Key{Pid{wait.tid}, wait.since})) continue;  // It has ended.
    stack.header.detail[0] = wait.since;
    stack.header.detail[1] = wait.detail.bits;
    const walk_position position =
        position_at(VirtAddr{stack.header.user_ip}, stack.gpr, stack.thread_pointer);
    const RawSample sample{.header = &stack.header,
                           .kernel_frames = {stack.kernel_frames, stack.header.kernel_depth},
                           .position = stack.header.stop == STOP_NONE ? &position : nullptr,
                           .thread_is_waiting = true};
    session_.resolver.resolve(sample, batch);  // It comes back through take().
  }
}

void WaitSource::each_round(Batch& batch) {
  budget_.update(now());
  kernel_.control->threshold = static_cast<__u64>(budget_.threshold());
  kernel_.control->reciprocal = (1ULL << 62) / std::max(kernel_.control->threshold, 1ULL);
  kernel_.control->thinning = budget_.thinning();
  if (unwalked_.empty()) return;
  walk_until(now() + kWalkingPerRound, batch);
  if (unwalked_.empty()) list_or_warn(kNoNewWaits, batch);
}

void WaitSource::each_chunk(Nanos time, Batch& batch) {
  if (hooks_.empty() || time < next_listing_ || !unwalked_.empty()) return;
  // Their ends were lost.
  absl::erase_if(open_, [&](const auto& entry) {
    return entry.second.last_seen < last_listing_ - 2 * (kLongWait + kernel_.min);
  });
  list_or_warn(kLongWait, batch);
  last_listing_ = time;
  each_round(batch);
}

// Gives this file its part of each wait that goes on.
void WaitSource::end_file(Batch& batch) {
  list_or_warn(0, batch);
  walk_until(now() + kWalkingPerFile, batch);
  list_or_warn(kNoNewWaits, batch);
}

void WaitSource::take(ProcessImage& image, const sample_record& record, StagedSample sample,
                      Batch& batch) {
  const wait_detail detail{.bits = record.detail[1]};
  if (detail.is.kind == WAIT_BEGAN || detail.is.kind == WAIT_ENDED) budget_.count_walk();
  if (detail.is.kind != WAIT_ENDED_BARE) dress(sample, detail);
  if (detail.is.kind >= WAIT_ENDED) return end_wait(record, std::move(sample), batch);

  OpenWait& wait = open_[Key{Pid{record.tid}, record.detail[0]}];
  wait.files.add(sample.sites);
  wait.last_seen = std::max(wait.last_seen, sample.time);
  if (detail.is.kind == WAIT_BEGAN) {
    wait.at_switch_out = std::move(sample);
    return;
  }
  wait.listed = std::move(sample);
  wait.walked_at = now();
  wait.accounted_until = static_cast<Nanos>(record.detail[0]);
  wait.process = image.sampled;
}

void WaitSource::end_wait(const sample_record& record, StagedSample sample, Batch& batch) {
  const auto since = static_cast<Nanos>(record.detail[0]);
  WaitPortion portion{since, since, within_recording(sample.time), {.bits = record.detail[1]}};
  auto entry = open_.extract(Key{Pid{record.tid}, since});
  OpenWait* wait = entry ? &entry.mapped() : nullptr;
  // The earlier stack is the better one: a thread that wakes to exit takes its names with it.
  if (wait != nullptr && wait->listed && wait->walked_at < sample.time) {
    portion.from = wait->accounted_until;
    sample = std::move(*wait->listed);
  } else if (portion.detail.is.kind == WAIT_ENDED) {
    portion.parts = portion.detail.is.picked;
    portion.least_weight = static_cast<Nanos>(record.weight);
  } else if (wait != nullptr && wait->at_switch_out && portion.until - since >= kernel_.min) {
    sample = std::move(*wait->at_switch_out);
    portion.times = sample.weight;
  } else {
    return;
  }
  add_wait_samples(sample, portion, batch);
  close(sample, since, portion.until, portion.detail, batch);
}

// The hooks stay, since only they can tell that a thread ran while it was being walked.
void WaitSource::stop() { kernel_.control->end = static_cast<__u64>(now()); }

void WaitSource::finish(Nanos /*end*/, Batch& batch) {
  list_or_warn(0, batch);
  walk_until(std::numeric_limits<Nanos>::max(), batch);
  list_or_warn(kNoNewWaits, batch);
  hooks_.clear();
  RecordBuffer records;
  session_.sampler.consume(kMaxListingBytes, [&](auto record) { records.add(record); });
  session_.resolver.resolve(records.samples(), batch);
  for (const auto& [key, wait] : open_) {
    if (wait.listed && wait.accounted_until > key.second) {
      close(*wait.listed, key.second, wait.accounted_until, std::nullopt, batch);
    }
  }
}

}  // namespace jvmbpf
