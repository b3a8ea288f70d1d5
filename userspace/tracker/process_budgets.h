#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>

#include "base/types.h"
#include "userspace/profile/model.h"

namespace jvmbpf {

// Keeps any one process from taking all of a thread's time, or all memory, with crafted files or
// a faked JVM. Real programs stay far below the limits. For one thread.
class ProcessBudgets {
 public:
  // Bills a process for what the thread does while this lives.
  class Meter {
   public:
    Meter(ProcessBudgets& budgets, Pid pid);
    Meter(const Meter&) = delete;
    ~Meter();

    [[nodiscard]] bool is_within_budget() const { return budgets_.allows(pid_, start_); }
    // If it doesn't, it counts the sample as lost.
    bool admits_sample(Counts& lost) const;

   private:
    ProcessBudgets& budgets_;
    Pid pid_;
    Nanos start_;
    Nanos waited_at_start_;
    std::uint64_t bytes_at_start_;
  };

  [[nodiscard]] bool allows(Pid pid, Nanos time) const;
  void bill(Pid pid, Nanos time, Nanos cpu_time, std::uint64_t frame_bytes);

 private:
  // A debt is paid off at a steady rate, so it is kept as the time at which it will have been.
  struct Debt {
    Nanos cpu_paid_at = 0;
    Nanos memory_paid_at = 0;
  };

  absl::flat_hash_map<Pid, Debt> debts_;
  Nanos next_sweep_ = 0;
  Nanos cpu_clock_ = 0;  // The thread's, as of `cpu_clock_read_`.
  Nanos cpu_clock_read_ = 0;
};

}  // namespace jvmbpf
