#include "userspace/events/waits/lock_history.h"

#include <algorithm>
#include <random>

#include "userspace/profile/profile.h"

namespace jvmbpf {
namespace {

// A release and the end of the wait that it causes are timed by different hooks.
constexpr Nanos kSameMoment = 3 * kMicrosecond;

std::uint32_t share_of_time(Nanos time) {
  return static_cast<std::uint32_t>(std::clamp<Nanos>(time / kMicrosecond, 1, UINT32_MAX));
}

}  // namespace

void LockHistory::add_stack(Nanos time, StagedSample stack, Nanos long_hold) {
  const auto release = std::ranges::lower_bound(releases_, time, {}, &Release::time);
  if (release == releases_.end() || release->time != time) return;
  release->stack = hold_with_files(std::move(stack));
  if (release != releases_.begin() && time - release[-1].time < long_hold)
    last_short_.insert_or_assign(release->holder, *release);
}

std::size_t LockHistory::forget_before(Nanos time) {
  releases_.erase(releases_.begin(), std::ranges::lower_bound(releases_, time, {}, &Release::time));
  std::erase_if(last_short_, [&](const auto& entry) { return entry.second.time < time; });
  return releases_.size();
}

LockHistory::Hold LockHistory::hold_at(Nanos moment, const LockWaitFacts& wait,
                                       Nanos whole_since) const {
  if (moment < whole_since) return {{wait.time.from, std::min(whole_since, wait.time.to)}};
  const auto next = std::ranges::upper_bound(releases_, moment, {}, &Release::time);
  const Nanos previous = next == releases_.begin() ? 0 : next[-1].time;
  Hold hold{{std::max({previous, whole_since, wait.time.from}),
             next == releases_.end() ? wait.time.to : std::min(next->time, wait.time.to)}};
  if (wait.has_acquired && (next == releases_.end() || next->time > wait.time.to)) {
    hold.kind = previous > wait.time.from ? Hold::kFree : Hold::kUnknown;
  } else if (next == releases_.end()) {
    hold.kind = Hold::kNotReleasedYet;
  } else if (next->holder.inner_tid != wait.inner_tid) {
    hold.kind = Hold::kKnown;
    hold.holder = next->holder;
    const auto other = last_short_.find(next->holder);
    hold.stack = next->stack || other == last_short_.end() ? next->stack : other->second.stack;
  }
  return hold;
}

std::vector<LockHistory::Hold> LockHistory::holds_in(const LockWaitFacts& wait,
                                                     Nanos whole_since) const {
  whole_since = std::max(whole_since, doubted_until_);
  std::vector<Hold> holds;
  Nanos moment = wait.time.from;
  for (; holds.size() < kMostWakers && (holds.empty() || moment < wait.time.to - kSameMoment);
       moment = holds.back().time.to) {
    Hold& hold = holds.emplace_back(hold_at(moment, wait, whole_since));
    hold.share = share_of_time(hold.time.to - hold.time.from);
  }
  if (moment >= wait.time.to - kSameMoment) return holds;
  // Too many, so each equal slice goes to the holder at one moment of it.
  thread_local std::minstd_rand random;
  const Nanos slice = (wait.time.to - wait.time.from) / Nanos{kMostWakers};
  holds.clear();
  for (Nanos i = 0; i < Nanos{kMostWakers}; ++i) {
    const Hold hold =
        hold_at(wait.time.from + i * slice + std::uniform_int_distribution<Nanos>{0, slice}(random),
                wait, whole_since);
    if (!holds.empty() && holds.back().time.from == hold.time.from) {
      ++holds.back().share;
    } else {
      holds.push_back(hold);
    }
  }
  return holds;
}

}  // namespace jvmbpf
