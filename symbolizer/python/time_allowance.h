#pragma once

#include <algorithm>

#include "base/clock.h"

namespace jvmbpf {

// Lets some work take a burst of the thread's CPU time, and then only a share.
class TimeAllowance {
 public:
  TimeAllowance(Nanos burst, int one_part_in) : burst_(burst), parts_(one_part_in) {}

  [[nodiscard]] bool is_used_up() const { return paid_at_ > now() + burst_ * parts_; }

  template <typename Work>
  auto spend_on(Work work) {
    const Nanos start = now(), cpu_at_start = now(CLOCK_THREAD_CPUTIME_ID);
    auto result = work();
    paid_at_ = std::max(paid_at_, start) + parts_ * (now(CLOCK_THREAD_CPUTIME_ID) - cpu_at_start);
    return result;
  }

 private:
  Nanos burst_;
  int parts_;
  Nanos paid_at_ = 0;
};

}  // namespace jvmbpf
