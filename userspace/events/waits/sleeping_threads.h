#pragma once

#include <span>
#include <vector>

#include "userspace/events/waits/wait_source.h"

namespace jvmbpf {

// Gives the registers of chosen threads while they are off the CPU, for walk_listed_stack().
class SleepingThreads {
 public:
  static Result<SleepingThreads> load(const Source& source, EventId event);

  // Leaves out those that are on a CPU, or have ended.
  Result<std::vector<listed_stack>> list(std::span<const asked_thread> threads);
  Result<std::vector<listed_stack>> list_all();
  [[nodiscard]] std::uint64_t map_bytes() const { return kernel_.programs.map_bytes(); }

 private:
  explicit SleepingThreads(WaitPrograms kernel) : kernel_(std::move(kernel)) {}

  WaitPrograms kernel_;
};

}  // namespace jvmbpf
