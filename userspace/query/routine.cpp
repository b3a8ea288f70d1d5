#include "userspace/query/routine.h"

#include <algorithm>
#include <cmath>

namespace jvmbpf {
namespace {

// Where windows begin that hold that much more than their surroundings.
std::vector<std::size_t> burst_starts(const RunningSums& sums, std::size_t steps, std::size_t width,
                                      double excess) {
  constexpr double kBeyondChance = 4;
  std::vector<std::size_t> starts;
  for (std::size_t start = 0; start + width <= steps; ++start) {
    const std::size_t end = start + width;
    const Stretch during = sums.between(start, end);
    if (during.value < excess) continue;
    const Stretch left = sums.between(start - std::min(start, 2 * width), start);
    const Stretch right = sums.between(end, std::min(end + 2 * width, steps));
    const Stretch around{left.value + right.value, left.squares + right.squares,
                         left.time + right.time};
    if (during.value - std::max(left.rate(), right.rate()) * during.time < excess ||
        evidence_of_rise(around, during) < kBeyondChance) {
      continue;
    }
    starts.push_back(start);
    start += width + width / 2;
  }
  return starts;
}

bool is_by_the_clock(const std::vector<std::size_t>& starts) {
  std::vector<double> gaps;
  for (std::size_t i = 1; i < starts.size(); ++i) {
    gaps.push_back(static_cast<double>(starts[i] - starts[i - 1]));
  }
  const double gap = median_of(gaps);
  // One that was a little too small to count leaves a gap of two.
  const auto on_time = std::ranges::count_if(gaps, [&](double each) {
    return std::min(std::abs(each - gap), std::abs(each - 2 * gap)) <= gap / 10 + 1;
  });
  return 4 * on_time >= 3 * std::ssize(gaps);
}

}  // namespace

bool recurs(const Rise& rise, const RunningSums& sums, const TimeSteps& steps) {
  constexpr Nanos kOften = 900 * kSecond;
  const std::size_t count = steps.recorded.size();
  // The same job takes longer when it has to share its CPU.
  return std::ranges::any_of(
      std::initializer_list<std::size_t>{1, 2, 4, 8}, [&](std::size_t times) {
        const auto starts =
            burst_starts(sums, count, times * (rise.to - rise.from), rise.excess / 2);
        if (starts.size() < 4 || 2 * (starts.back() - starts.front()) < count) return false;
        return is_by_the_clock(starts) ||
               (starts.size() >= 8 &&
                static_cast<Nanos>(count / starts.size()) * steps.length <= kOften);
      });
}

}  // namespace jvmbpf
