#include "userspace/tracker/process_budgets.h"

#include <algorithm>

#include "base/clock.h"
#include "base/frame_growth.h"
#include "base/thread_work.h"

namespace jvmbpf {
namespace {

// An ordinary sample takes a hundredth of this, so a high rate alone never runs up a debt.
constexpr Nanos kFreeCpuTime = kMillisecond;
constexpr Nanos kCpuBurst = 5 * kSecond;
constexpr Nanos kTimeToEarnCpuTime = 4;  // A quarter of the thread.
constexpr Nanos kFrameByteBurst = 128 << 20;
constexpr Nanos kTimeToEarnAByte = kSecond / (64 << 10);

// The CPU clock takes a system call, so it is read only this often, and after slow work.
constexpr Nanos kCpuClockLifetime = 5 * kMillisecond;

}  // namespace

ProcessBudgets::Meter::Meter(ProcessBudgets& budgets, Pid pid)
    : budgets_(budgets),
      pid_(pid),
      start_(now()),
      waited_at_start_(thread_work.time_waited),
      bytes_at_start_(frame_bytes_added_by_this_thread()) {
  thread_work.process = pid;
  if (start_ < budgets_.cpu_clock_read_ + kCpuClockLifetime) return;
  budgets_.cpu_clock_ = now(CLOCK_THREAD_CPUTIME_ID);
  budgets_.cpu_clock_read_ = start_;
}

ProcessBudgets::Meter::~Meter() {
  const Nanos end = now();
  Nanos cpu_time = end - start_;
  if (cpu_time > kFreeCpuTime) {
    // At worst, the thread ran all the time between the clock's reading and our start.
    cpu_time =
        now(CLOCK_THREAD_CPUTIME_ID) - budgets_.cpu_clock_ - (start_ - budgets_.cpu_clock_read_);
  }
  thread_work.process = Pid{};
  budgets_.bill(pid_, end, cpu_time + thread_work.time_waited - waited_at_start_,
                frame_bytes_added_by_this_thread() - bytes_at_start_);
}

bool ProcessBudgets::Meter::admits_sample(Counts& lost) const {
  if (is_within_budget()) return true;
  ++lost["process too costly"];
  return false;
}

bool ProcessBudgets::allows(Pid pid, Nanos time) const {
  const auto debt = debts_.find(pid);
  return debt == debts_.end() ||
         (debt->second.cpu_paid_at <= time + kCpuBurst * kTimeToEarnCpuTime &&
          debt->second.memory_paid_at <= time + kFrameByteBurst * kTimeToEarnAByte);
}

void ProcessBudgets::bill(Pid pid, Nanos time, Nanos cpu_time, std::uint64_t frame_bytes) {
  const Nanos excess = std::max<Nanos>(cpu_time - kFreeCpuTime, 0);
  if (excess == 0 && frame_bytes == 0) return;
  Debt& debt = debts_[pid];
  debt.cpu_paid_at = std::max(debt.cpu_paid_at, time) + excess * kTimeToEarnCpuTime;
  debt.memory_paid_at =
      std::max(debt.memory_paid_at, time) + static_cast<Nanos>(frame_bytes) * kTimeToEarnAByte;
  if (time < next_sweep_) return;
  next_sweep_ = time + 10 * kSecond;
  absl::erase_if(debts_, [&](const auto& entry) {
    return std::max(entry.second.cpu_paid_at, entry.second.memory_paid_at) < time;
  });
}

}  // namespace jvmbpf
