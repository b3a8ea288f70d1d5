#include "userspace/query/running_sums.h"

#include <algorithm>
#include <cmath>

namespace jvmbpf {

RunningSums::RunningSums(const StepSums& sums, const TimeSteps& steps)
    : sums_(steps.recorded.size() + 1) {
  for (std::size_t i = 0; i < steps.recorded.size(); ++i) {
    sums_[i + 1] = {sums_[i].value + sums.values[i], sums_[i].squares + sums.squares[i],
                    sums_[i].time + steps.recorded[i]};
  }
}

void RunningSums::leave_out(std::size_t from, std::size_t to) {
  const Stretch gone = between(from, to);
  for (std::size_t i = from + 1; i < sums_.size(); ++i) {
    sums_[i] = i <= to ? sums_[from]
                       : Stretch{sums_[i].value - gone.value, sums_[i].squares - gone.squares,
                                 sums_[i].time - gone.time};
  }
}

double evidence_of_rise(const Stretch& before, const Stretch& during) {
  constexpr double kDrift = 1.3;
  if (during.value <= 0 || during.squares <= 0 || during.rate() <= kDrift * before.rate()) return 0;
  const double sample = std::max((before.squares + during.squares) / (before.value + during.value),
                                 during.squares / during.value);
  const double expected = kDrift * during.time / (kDrift * during.time + before.time);
  const double seen = during.value / (before.value + during.value);
  return (during.value * std::log(seen / expected) +
          (seen < 1 ? before.value * std::log((1 - seen) / (1 - expected)) : 0)) /
         sample;
}

double median_of(std::vector<double> values) {
  std::ranges::nth_element(values, values.begin() + std::ssize(values) / 2);
  return values[values.size() / 2];
}

}  // namespace jvmbpf
