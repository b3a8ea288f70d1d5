#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>

#include "base/types.h"

namespace jvmbpf {

// Keeps any one process from taking all of a thread's time, or all memory, with crafted files or
// a faked JVM. Real programs stay far below the limits. For one thread.
class ProcessBudgets {
 public:
  static constexpr const char* kLossCause = "process too costly";

  // Bills a process for what the thread does while this lives.
  class Meter {
   public:
    Meter(ProcessBudgets& budgets, Pid pid);
    Meter(const Meter&) = delete;
    ~Meter();

   private:
    ProcessBudgets& budgets_;
    Pid pid_;
    Nanos start_;
    std::uint64_t bytes_at_start_;
  };

  // While this is false, its samples are to be counted as lost.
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
