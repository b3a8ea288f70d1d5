#include "userspace/events/waits/thread_totals.h"

#include <algorithm>
#include <cstdlib>

namespace jvmbpf {

ThreadTotals::Totals& ThreadTotals::totals_of(const sample_record& record,
                                              const StagedSample& sample) {
  Totals& totals = threads_[Pid{record.tid}];
  if (totals.thread_start != record.thread_start) totals = {.thread_start = record.thread_start};
  if (sample.virtual_id == 0 || !totals.thread) totals.thread = sample.thread;
  totals.event = sample.event;
  return totals;
}

void ThreadTotals::meet(const sample_record& record, const StagedSample& sample) {
  totals_of(record, sample);
}

void ThreadTotals::pick(const sample_record& record, time_part part, StagedSample stack) {
  Totals& totals = totals_of(record, stack);
  totals.files.add(stack);
  totals.parts.at(part).pick = std::move(stack);
}

Nanos ThreadTotals::weigh_tick(const sample_record& record, const StagedSample& tick) {
  Totals& totals = totals_of(record, tick);
  const Nanos correction = std::max(totals.owed_to_ticks, -tick_period_);
  totals.owed_to_ticks -= correction;
  totals.parts[PART_RUNNING].written += tick_period_ + correction;
  return tick_period_ + correction;
}

// Ticks are fair to threads that run for less than a period only while each weighs a whole one.
Nanos ThreadTotals::tolerance(Nanos lifetime) const {
  constexpr Nanos kMost = 100 * kMillisecond;  // So that any one file of `watch` is right too.
  return std::max(tick_period_ * 3 / 2, std::min(lifetime / 100, kMost));
}

void ThreadTotals::close_window(Totals& totals, time_part part, Nanos total, Nanos time,
                                Batch& batch) {
  Part& own = totals.parts.at(part);
  const Nanos sum = total - own.written;
  if (sum <= 0) return;
  StagedSample& sample = batch.samples.emplace_back(own.pick.value_or(StagedSample{}));
  if (!own.pick) {
    using enum ThreadState;
    constexpr std::array<std::pair<std::string_view, ThreadState>, TIME_PARTS> kWithoutStack{
        {{"[short waits]", kSleeping},
         {"[short waits]", kRunnable},
         {"[between ticks]", kRunning},
         {"[stack lost]", kSleeping}}};
    const auto [label, state] = kWithoutStack.at(part);
    sample = {.thread = totals.thread, .time = time, .event = totals.event};
    sample.state = state;
    sample.is_spread = true;
    sample.sites = {
        Site::named(frames_.lease().intern({.name = label, .kind = FrameKind::kLabel}))};
  }
  // A heavy pick is moved into its window, or the end of a range would cut much of it off. Its true
  // time still tells which call or request it was in.
  constexpr Nanos kHeavyPick = 30 * kMillisecond;
  if (!own.pick || sum > kHeavyPick) {
    const Nanos start = std::min(std::max(sample.time, own.closed_at), time - sum);
    if (own.pick) sample.seen_after = sample.time + sample.duration / 2 - start;
    sample.time = start;
    sample.duration = sum;
  }
  sample.weight = static_cast<std::uint64_t>(sum);
  own.written = total;
  own.closed_at = time;
}

// No later tick can make up for it.
void ThreadTotals::settle_running(Totals& totals, Nanos ran, Nanos since, Nanos time,
                                  Batch& batch) {
  if (ran - totals.parts[PART_RUNNING].written <= tolerance(time - since)) return;
  close_window(totals, PART_RUNNING, ran, time, batch);
  totals.owed_to_ticks = 0;
}

void ThreadTotals::take_total(const sample_record& record, const StagedSample& bare, Batch& batch) {
  const wait_detail detail{.bits = record.detail[1]};
  const auto total = static_cast<Nanos>(record.weight);
  const auto since = static_cast<Nanos>(record.detail[0]);
  Totals& totals = totals_of(record, bare);
  if (detail.is.value != PART_RUNNING) {
    close_window(totals, static_cast<time_part>(detail.is.value), total, bare.time, batch);
  } else if (detail.is.kind == WAIT_LAST_TOTAL) {
    settle_running(totals, total, since, bare.time, batch);
    threads_.erase(Pid{record.tid});
  } else if (total == 0) {  // The kernel side counts from here.
    totals.parts[PART_RUNNING].written = totals.owed_to_ticks = 0;
  } else {
    const Nanos owed = total - totals.parts[PART_RUNNING].written;
    totals.owed_to_ticks = std::abs(owed) > tolerance((bare.time - since) / 2) ? owed : 0;
  }
}

void ThreadTotals::settle(std::span<const listed_totals> threads, Nanos time, Batch& batch) {
  auto gone = std::exchange(threads_, {});
  for (const listed_totals& listed : threads) {
    auto entry = gone.extract(Pid{listed.tid});
    if (!entry || entry.mapped().thread_start != listed.thread_start) continue;
    Totals& totals = entry.mapped();
    for (const time_part part : {PART_BLOCKED, PART_RUNNABLE, PART_UNWALKED}) {
      close_window(totals, part, static_cast<Nanos>(listed.total[part]), time, batch);
      totals.parts.at(part).pick.reset();
    }
    settle_running(totals, static_cast<Nanos>(listed.total[PART_RUNNING]),
                   static_cast<Nanos>(listed.since), time, batch);
    totals.files = {};
    threads_.insert(std::move(entry));
  }
}

}  // namespace jvmbpf
