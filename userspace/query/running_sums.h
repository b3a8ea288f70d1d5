#pragma once

#include <vector>

#include "userspace/query/code_series.h"

namespace jvmbpf {

// What some steps of a series add up to.
struct Stretch {
  double value = 0;
  double squares = 0;
  double time = 0;  // That was recorded.

  [[nodiscard]] double rate() const { return time > 0 ? value / time : 0; }
};

// Gives any stretch at once.
class RunningSums {
 public:
  RunningSums(const StepSums& sums, const TimeSteps& steps);

  [[nodiscard]] Stretch between(std::size_t from, std::size_t to) const {
    return {sums_[to].value - sums_[from].value, sums_[to].squares - sums_[from].squares,
            sums_[to].time - sums_[from].time};
  }
  // As if those steps had not been recorded.
  void leave_out(std::size_t from, std::size_t to);

 private:
  std::vector<Stretch> sums_;  // Of the steps before each.
};

// The log of how much likelier the samples are if the rate rose than if it only drifted.
double evidence_of_rise(const Stretch& before, const Stretch& during);

double median_of(std::vector<double> values);  // Of one or more.

}  // namespace jvmbpf
