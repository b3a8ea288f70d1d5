#pragma once

#include <cstdint>

#include "base/types.h"

namespace jvmbpf {

// Ties delays deep in a call to the profiled process that caused them.
struct ThreadWork {
  Pid process{};                   // What the thread works for now, if it is one process.
  Nanos time_waited = 0;           // In all, for stand-ins and for the kernel side.
  std::uint64_t timeouts = 0;      // Errands that hung, or were refused for an earlier hang.
  Nanos cpu_time_of_programs = 0;  // The host's, that the thread ran.
};

inline thread_local ThreadWork thread_work;

// Tells whether a failure may pass, however many calls lie between it and its errand.
class TimeoutWatch {
 public:
  [[nodiscard]] bool has_seen_one() const { return thread_work.timeouts != earlier_; }

 private:
  std::uint64_t earlier_ = thread_work.timeouts;
};

}  // namespace jvmbpf
