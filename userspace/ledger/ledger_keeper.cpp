#include "userspace/ledger/ledger_keeper.h"

#include "base/clock.h"
#include "userspace/system/short_turns.h"

namespace jvmbpf {
namespace {

bool has_moved(Pid pid, const Ledger& ledger, std::uint64_t bytes) {
  const std::uint64_t rss = resident_bytes(pid).value_or(ledger.rss);
  return std::max(rss, ledger.rss) - std::min(rss, ledger.rss) > bytes;
}

}  // namespace

LedgerKeeper::LedgerKeeper() : thread_([this] { run(); }) {}

LedgerKeeper::~LedgerKeeper() {
  {
    const std::lock_guard lock{mutex_};
    is_closing_ = true;
  }
  changed_.notify_all();
  thread_.join();
}

void LedgerKeeper::refresh(std::uint64_t key, Pid pid, bool is_sampled) {
  // All processes together get 5%, 0.5% or 0.05% of a core.
  constexpr Nanos kPauseWhenSampled = 20, kPauseWhenMoving = 200, kPause = 2000;
  const std::lock_guard lock{mutex_};
  Kept& kept = kept_[key];
  kept.pid = pid;
  kept.is_sampled |= is_sampled;
  if (kept.is_asked || is_finishing_ ||
      (kept.failed_at != 0 &&
       now() < kept.failed_at + std::max(kSecond, kept.cost * kPauseWhenMoving)))
    return;
  if (kept.latest && kept.failed_at == 0) {
    const Nanos age = now() - kept.latest->time, cost = kept.cost * std::ssize(kept_);
    const bool is_due =
        (kept.is_sampled && kept.latest->ranges.empty()) ||
        age > std::max(cost * kPause, 10 * kSecond) ||
        (age > cost * (kept.is_sampled ? kPauseWhenSampled : kPauseWhenMoving) &&
         has_moved(pid, *kept.latest,
                   kept.is_sampled ? 0 : std::max<std::uint64_t>(kept.latest->rss / 50, 4 << 20)));
    if (!is_due) return;
  }
  kept.is_asked = true;
  changed_.notify_all();
}

std::shared_ptr<const Ledger> LedgerKeeper::latest(std::uint64_t key) const {
  const std::lock_guard lock{mutex_};
  const auto found = kept_.find(key);
  return found == kept_.end() ? nullptr : found->second.latest;
}

void LedgerKeeper::forget(std::uint64_t key) {
  const std::lock_guard lock{mutex_};
  kept_.erase(key);
}

bool LedgerKeeper::is_current(std::uint64_t key) const {
  const std::lock_guard lock{mutex_};
  const auto found = kept_.find(key);
  return found != kept_.end() && found->second.latest && found->second.failed_at == 0 &&
         !found->second.is_asked;
}

void LedgerKeeper::wait_for_asked(Nanos patience) {
  std::unique_lock lock{mutex_};
  is_awaited_ = true;
  changed_.notify_all();
  changed_.wait_for(lock, std::chrono::nanoseconds{patience}, [&] {
    return std::ranges::none_of(kept_, [](const auto& each) { return each.second.is_asked; });
  });
  is_awaited_ = false;
}

void LedgerKeeper::finish(const std::vector<std::uint64_t>& keys, Nanos patience) {
  wait_for_asked(patience);
  {
    const std::lock_guard lock{mutex_};
    is_finishing_ = true;
    for (auto& [key, kept] : kept_)
      kept.is_asked =
          std::ranges::count(keys, key) != 0 && (kept.is_asked || kept.is_sampled || !kept.latest ||
                                                 has_moved(kept.pid, *kept.latest, 1 << 20));
  }
  wait_for_asked(patience);
}

void LedgerKeeper::run() {
  constexpr int kNiceness = 5;
  const ShortTurns turns{kNiceness};
  std::unique_lock lock{mutex_};
  while (!is_closing_) {
    const auto asked =
        std::ranges::find_if(kept_, [](const auto& each) { return each.second.is_asked; });
    if (asked == kept_.end()) {
      changed_.wait(lock);
      continue;
    }
    auto [key, work] = *asked;
    lock.unlock();
    if (!work.reader) {
      if (auto reader = LedgerReader::open(work.pid))
        work.reader = std::make_shared<LedgerReader>(std::move(*reader));
    }
    const Nanos before = now(CLOCK_THREAD_CPUTIME_ID);
    auto ledger =
        work.reader ? work.reader->read({.ranges = work.is_sampled}) : Error{"it can't be read"};
    const Nanos cost = now(CLOCK_THREAD_CPUTIME_ID) - before;
    lock.lock();
    if (const auto found = kept_.find(key); found != kept_.end()) {
      Kept& kept = found->second;
      kept.is_asked = false;
      const bool is_good = ledger && ledger->is_comparable;
      kept.failed_at = is_good ? 0 : now();
      kept.reader = ledger ? work.reader : nullptr;
      kept.cost = kept.latest ? cost : cost / 4;  // The first also finds what stays.
      if (is_good) kept.latest = std::make_shared<const Ledger>(std::move(*ledger));
    }
    changed_.notify_all();
    // First ones are due at once, however many processes start.
    changed_.wait_for(lock, std::chrono::nanoseconds{2 * cost},
                      [&] { return is_awaited_ || is_closing_; });
  }
}

}  // namespace jvmbpf
