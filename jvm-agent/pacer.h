#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <ctime>

#include "jvm-agent/ring.h"

namespace jvmbpf::agent {

// Keeps some work to a share of one core. Any thread may use it.
class Pacer {
 public:
  [[nodiscard]] bool has_time() const { return paid_off_at_ - monotonic_time() < kAdvance; }

  // Runs `work`, which is to take one part in `parts` of the time.
  template <typename Work>
  void run(std::int64_t parts, Work work) {
    const std::int64_t began = monotonic_time();
    const std::int64_t before = cpu_time();
    work();
    const std::int64_t price = parts * (cpu_time() - before);
    std::int64_t old = paid_off_at_;
    while (!paid_off_at_.compare_exchange_weak(old, std::max(old, began) + price)) {
    }
  }

 private:
  static constexpr std::int64_t kAdvance = 200'000'000;  // Two of the agent's rounds.

  static std::int64_t cpu_time() {
    timespec time{};
    ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1'000'000'000 + time.tv_nsec;
  }

  std::atomic<std::int64_t> paid_off_at_;
};

}  // namespace jvmbpf::agent
