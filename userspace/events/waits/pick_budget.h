#pragma once

#include <algorithm>
#include <cstdint>

#include "base/types.h"

namespace jvmbpf {

// Holds the rate of stack walks near a limit, by moving the length below which waits are thinned.
class PickBudget {
 public:
  PickBudget(Nanos least_threshold, double walks_per_second)
      : least_(least_threshold), threshold_(least_threshold), limit_(walks_per_second) {}

  void set_least_threshold(Nanos least) {
    least_ = least;
    threshold_ = std::max(threshold_, least);
  }

  void count_walk() { ++walks_; }

  void update(Nanos time) {
    const double seconds = static_cast<double>(time - window_start_) / kSecond;
    if (time < window_start_ + kWindow && walks_ < limit_ / 2) return;
    const double load = walks_ / std::max(seconds, 0.01) / limit_;
    if (load > 1) {
      const auto wanted = static_cast<double>(std::max(threshold_, kFirstStep)) * load * 1.2;
      threshold_ = std::min(static_cast<Nanos>(wanted), kMostThreshold);
    } else if (load < 0.4) {
      threshold_ = threshold_ < std::max(2 * least_, kFirstStep) ? least_ : threshold_ / 2;
    }
    highest_ = std::max(highest_, threshold_);
    window_start_ = time;
    walks_ = 0;
  }

  [[nodiscard]] Nanos threshold() const { return threshold_; }
  [[nodiscard]] Nanos highest_threshold() const { return highest_; }

 private:
  static constexpr Nanos kWindow = 250 * kMillisecond;
  static constexpr Nanos kFirstStep = 10 * kMicrosecond;
  static constexpr Nanos kMostThreshold = 4 * kSecond;

  Nanos least_;
  Nanos threshold_;
  Nanos highest_ = 0;
  double limit_;
  double walks_ = 0;
  Nanos window_start_ = 0;
};

}  // namespace jvmbpf
