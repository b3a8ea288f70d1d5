#include "userspace/events/waits/wait_source.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <limits>
#include <thread>

#include "base/clock.h"
#include "base/file.h"
#include "jvm-agent/channel.h"
#include "userspace/sources/record_buffer.h"
#include "userspace/system/kernel_support.h"
#include "userspace/system/procfs.h"

namespace jvmbpf {

namespace {

static_assert(WAIT_RUNNABLE == raw(ThreadState::kRunnable) &&
              WAIT_SLEEPING == raw(ThreadState::kSleeping) &&
              WAIT_DISK == raw(ThreadState::kDiskWait));

constexpr Nanos kNoNewWaits = std::numeric_limits<Nanos>::max();  // As a least age.
constexpr Nanos kLastingWait = 500 * kMillisecond;                // It is listed.
constexpr Nanos kLongWait = 100 * kMillisecond;
constexpr double kLongWalksPerShortOne = 10;
constexpr Nanos kWalkingPerRound = 20 * kMillisecond;
constexpr Nanos kWalkingPerFile = 100 * kMillisecond;
constexpr std::size_t kMaxListingBytes = std::size_t{640} << 20;  // 400,000 threads.

// Listings are this far apart, so that their cost doesn't grow with the number of threads.
constexpr Nanos kPausePerWait = 4 * kMillisecond;
constexpr Nanos kPausePerTask = 200 * kMicrosecond;
constexpr Nanos kLongestPause = 30 * kSecond;

double walks_allowed_per_second(const EventOptions& options) {
  return std::max(1000.0, 4.0 * options.frequency * std::thread::hardware_concurrency());
}

// Twice as many as the machine has, and some. Such a table can't grow.
__u32 room_for_threads() {
  const auto load = read_file("/proc/loadavg");
  return static_cast<__u32>(2 * (load ? number_after(*load, "/").value_or(0) : 0) + 16'384);
}

Nanos least_long_wait(Nanos period) { return std::max(kLongWait, 8 * period); }

// A stretch of a wait.
struct WaitPortion {
  Nanos since;
  Nanos from;
  Nanos until;
  wait_detail detail;
};

StagedSample part_of_wait(const StagedSample& stack, const WaitPortion& wait, time_part part) {
  Nanos woken = wait.until;
  if (wait.detail.is.woken) woken = wait.since + static_cast<Nanos>(wait.detail.is.value);
  const bool is_blocked = part == PART_BLOCKED;
  const Nanos until = is_blocked ? std::min(woken, wait.until) : wait.until;
  StagedSample sample = stack;
  sample.time = is_blocked ? wait.from : std::max(woken, wait.from);
  sample.duration = std::max<Nanos>(until - sample.time, 0);
  sample.weight = static_cast<std::uint64_t>(sample.duration);
  sample.state =
      is_blocked ? static_cast<ThreadState>(wait.detail.is.state) : ThreadState::kRunnable;
  return sample;
}

TimeRange time_of(const StagedSample& sample) {
  return {sample.time, sample.time + sample.duration};
}

}  // namespace

Result<WaitPrograms> WaitPrograms::load(const Source& source, const wait_config& config,
                                        const std::vector<WaitProgram>& hooks,
                                        WaitProgram iterator) {
  TRY_VALUE(programs, open_programs<waits_bpf>(source));
  programs->rodata_waits->settings = config;
  std::vector<bpf_program*> hooked;
  for (const WaitProgram hook : hooks) hooked.push_back(programs->progs.*hook);
  programs.load_only(hooked);
  bpf_program__set_autoload(programs->progs.*iterator, true);
  if (iterator != &WaitProgramSet::list_io) {
    bpf_map__set_max_entries(programs->maps.polled_descriptors, 1);
    bpf_map__set_max_entries(programs->maps.put_off_calls, 1);
  }
  const bool needs_table = !has_task_helpers() && !hooks.empty();
  bpf_map__set_autocreate(programs->maps.thread_waits, has_task_helpers());
  bpf_map__set_max_entries(programs->maps.thread_wait_table, needs_table ? room_for_threads() : 1);
  TRY(programs.load());
  TRY_VALUE(control, programs.mapped<wait_control>(programs->maps.wait_controls));
  TRY_VALUE(link, attach_program(programs->progs.*iterator));
  return WaitPrograms{std::move(programs), std::move(hooked), std::move(link), control.data(),
                      static_cast<Nanos>(config.min)};
}

Result<std::string> WaitPrograms::run_iterator(Nanos time) const {
  control->now = static_cast<__u64>(time);
  control->visited = 0;
  const Fd listing{bpf_iter_create(bpf_link__fd(iterator.get()))};
  if (!listing) return Error::from_errno("cannot list the waiting threads");
  return read_all(listing, kMaxListingBytes);
}

void walk_listed_stack(const listed_stack& stack, Resolver& resolver, Batch& batch) {
  const walk_position position =
      position_at(VirtAddr{stack.header.user_ip}, stack.gpr, stack.thread_pointer);
  const RawSample sample{
      .header = &stack.header,
      .kernel_frames = {stack.kernel_frames, stack.header.kernel_depth},
      .position = stack.header.stop == STOP_NONE ? &position : nullptr,
      .payload = std::as_bytes(std::span{stack.payload}).first(stack.header.payload_size),
      .thread_is_waiting = true};
  resolver.resolve(sample, batch);
}

WaitSource::WaitSource(Session& session, WaitPrograms programs, Nanos least_threshold)
    : session_(session),
      kernel_(std::move(programs)),
      budget_(least_threshold, walks_allowed_per_second(session.options)),
      least_long_wait_(least_long_wait(session.options.period())),
      long_budget_(least_long_wait_,
                   kLongWalksPerShortOne * walks_allowed_per_second(session.options)),
      totals_(session.frames) {}

bool starts_with_its_command(const Session& session) {
  return session.target.kind() == TARGET_PROCESSES && session.target.named_processes().empty() &&
         session.options.delay == 0;
}

Result<void> WaitSource::attach() {
  kernel_.control->begin = kernel_.control->end = NOT_YET;
  tell_budgets();
  for (const bpf_program* hook : kernel_.hooks) {
    TRY_VALUE(link, attach_program(hook));
    hooks_.push_back(std::move(link));
  }
  if (starts_with_its_command(session_)) return {};
  Batch unused;
  TRY(list(kNoNewWaits, unused));  // It starts the clock of each thread that is waiting already.
  return {};
}

Result<void> WaitSource::start(Batch& /*batch*/) {
  kernel_.control->begin = static_cast<__u64>(now());
  if (starts_with_its_command(session_)) next_listing_ = now();
  return {};
}

Nanos WaitSource::within_recording(Nanos time) const {
  return std::clamp(time, static_cast<Nanos>(kernel_.control->begin),
                    static_cast<Nanos>(kernel_.control->end));
}

bool WaitSource::is_own_thread(const sample_record& record) {
  return std::strncmp(record.comm, channel::kName, sizeof(record.comm)) == 0;
}

void WaitSource::settle_totals(Batch& batch) {
  const Nanos time = now();
  kernel_.control->lists_totals = 1;
  const auto bytes = kernel_.run_iterator(time);
  kernel_.control->lists_totals = 0;
  if (!bytes) {
    batch.notes.push_back("threads' last short waits are missing: " + bytes.error().text());
    return;
  }
  ++kernel_.control->file;
  totals_.settle(records_in<listed_totals>(*bytes), within_recording(time), batch);
}

// Returns how many waits there are.
Result<std::size_t> WaitSource::list(Nanos min_age, Batch& batch) {
  const Nanos time = now();
  kernel_.control->min_age = static_cast<__u64>(min_age);
  TRY_VALUE(bytes, kernel_.run_iterator(time));

  std::string_view rest = bytes;
  const auto next = [&](auto& out) {
    if (rest.size() < sizeof(out)) return false;
    std::memcpy(&out, rest.data(), sizeof(out));
    rest.remove_prefix(sizeof(out));
    return true;
  };
  std::size_t count = 0;
  for (listed_wait listed{}; next(listed); ++count) {
    if (listed.detail.is.kind == WAIT_IN_POLL) {
      found_polling(Pid{listed.tid}, VirtAddr{listed.since});
      continue;
    }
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
  const auto process = wait.process.lock();
  for (const time_part part : {PART_BLOCKED, PART_RUNNABLE}) {
    StagedSample sample =
        part_of_wait(*wait.listed, {since, wait.accounted_until, until, detail}, part);
    if (sample.weight == 0) continue;
    if (part == PART_BLOCKED && process && wait.may_have_wakers) {
      sample.wakers = wakers_of_lasting(*process, wait.inner_tid, time_of(sample), batch);
      wait.may_have_wakers = !sample.wakers.empty();
    }
    batch.samples.push_back(std::move(sample));
  }
  wait.accounted_until = until;
  if (process) {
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
    walk_listed_stack(stack, session_.resolver, batch);
  }
}

void WaitSource::tell_budgets() {
  kernel_.control->window = static_cast<__u64>(budget_.threshold());
  kernel_.control->long_wait =
      static_cast<__u64>(std::min(budget_.threshold(), long_budget_.threshold()));
}

void WaitSource::each_round(Batch& batch) {
  budget_.update(now());
  long_budget_.update(now());
  tell_budgets();
  const auto long_wait = static_cast<Nanos>(kernel_.control->long_wait);
  if (long_wait > least_long_wait_ && !std::exchange(has_thinned_long_waits_, true)) {
    batch.notes.push_back(
        fmt::format("{}: too many waits lasted over {} ms to keep each, so some were sampled and "
                    "weighted; each "
                    "thread's total is right",
                    describe().name, least_long_wait_ / kMillisecond));
  }
  if (next_listing_ == 0 && !has_warned_) list_or_warn(0, batch);
  if (unwalked_.empty()) return;
  walk_until(now() + kWalkingPerRound, batch);
  if (unwalked_.empty()) list_or_warn(kNoNewWaits, batch);
}

void WaitSource::each_chunk(Nanos time, Batch& batch) {
  if (const auto missed = std::atomic_ref{kernel_.control->unfollowed}.exchange(0)) {
    batch.lost["too many new threads"] += missed;
  }
  if (hooks_.empty() || time < next_listing_ || !unwalked_.empty()) return;
  // Their ends were lost.
  absl::erase_if(open_, [&](const auto& entry) {
    return entry.second.last_seen < last_listing_ - 2 * (kLastingWait + kernel_.min);
  });
  list_or_warn(kLastingWait, batch);
  last_listing_ = time;
  each_round(batch);
}

void WaitSource::set_period(Nanos period, Batch& /*batch*/) {
  least_long_wait_ = least_long_wait(period);
  long_budget_.set_least_threshold(least_long_wait_);
}

// Gives this file its part of each window and each wait that goes on.
void WaitSource::end_file(Batch& batch) {
  settle_totals(batch);
  list_or_warn(0, batch);
  walk_until(now() + kWalkingPerFile, batch);
  list_or_warn(kNoNewWaits, batch);
}

void WaitSource::take(ProcessImage& image, const RawSample& input, StagedSample sample,
                      Batch& batch) {
  const sample_record& record = *input.header;
  const wait_detail detail{.bits = record.detail[1]};
  if (detail.is.kind == WAIT_REHEARSED) return;
  if (is_own_thread(record)) return totals_.forget(Pid{record.tid});
  if (detail.is.kind >= WAIT_TOTAL) {
    sample.time = within_recording(sample.time);
    return totals_.take_total(record, sample, batch);
  }
  totals_.meet(record, sample);
  add_event_frames(sample, input);
  if (detail.is.kind == WAIT_ENDED)
    return end_wait(*image.sampled, input, std::move(sample), batch);

  OpenWait& wait = open_[Key{Pid{record.tid}, record.detail[0]}];
  wait.files.add(sample);
  wait.last_seen = std::max(wait.last_seen, sample.time);
  wait.listed = std::move(sample);
  wait.walked_at = now();
  wait.accounted_until = within_recording(static_cast<Nanos>(record.detail[0]));
  wait.process = image.sampled;
  wait.inner_tid = Pid{record.inner_tid};
}

void WaitSource::end_wait(SampledProcess& process, const RawSample& input, StagedSample sample,
                          Batch& batch) {
  const sample_record& record = *input.header;
  const auto since = static_cast<Nanos>(record.detail[0]);
  const auto end = static_cast<Nanos>(record.weight);
  const Nanos start = within_recording(since);
  WaitPortion portion{since, start, within_recording(end), {.bits = record.detail[1]}};
  (end - start >= long_budget_.threshold() ? long_budget_ : budget_).count_walk();
  auto entry = open_.extract(Key{Pid{record.tid}, since});
  OpenWait* wait = entry ? &entry.mapped() : nullptr;
  // The earlier stack is the better one: a thread that wakes to exit takes its names with it.
  if (wait != nullptr && wait->listed && wait->walked_at < end) {
    portion.from = wait->accounted_until;
    sample = std::move(*wait->listed);
  }
  for (const time_part part : {PART_BLOCKED, PART_RUNNABLE}) {
    const bool is_picked = (portion.detail.is.picked_parts >> part & 1U) != 0;
    if (!is_picked && (portion.detail.is.long_parts >> part & 1U) == 0) continue;
    StagedSample own = part_of_wait(sample, portion, part);
    if (part == PART_BLOCKED) own.wakers = wakers_of_ended(process, input, time_of(own), batch);
    if (is_picked) {
      totals_.pick(record, part, std::move(own));
    } else if (own.weight != 0) {
      batch.samples.push_back(std::move(own));
    }
  }
  close(sample, start, portion.until, &input, batch);
}

// The hooks stay, since only they can tell that a thread ran while it was being walked.
void WaitSource::stop() { kernel_.control->end = static_cast<__u64>(now()); }

void WaitSource::finish(Nanos /*end*/, Batch& batch) {
  list_or_warn(0, batch);
  walk_until(std::numeric_limits<Nanos>::max(), batch);
  list_or_warn(kNoNewWaits, batch);
  hooks_.clear();
  RecordBuffer records;
  session_.source.read(kMaxListingBytes, [&](auto record) { records.add(record); });
  session_.resolver.resolve(records.samples(), batch);
  settle_totals(batch);
  for (const auto& [key, wait] : open_) {
    const Nanos start = within_recording(key.second);
    if (wait.listed && wait.accounted_until > start) {
      close(*wait.listed, start, wait.accounted_until, nullptr, batch);
    }
  }
}

}  // namespace jvmbpf
