#include "userspace/query/rises.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "userspace/query/routine.h"

namespace jvmbpf {
namespace {

// A rise must show within this time. So a day's slow tide is none.
constexpr Nanos kLongestWindow = 600 * kSecond;
constexpr Nanos kLasting = 900 * kSecond;
constexpr Nanos kLookBack = 1800 * kSecond;
constexpr Nanos kLongLookBack = 7200 * kSecond;

class RiseFinder {
 public:
  RiseFinder(const StepSums& sums, const TimeSteps& steps,
             const std::function<bool(const Rise&)>& matters)
      : steps_(steps),
        matters_(matters),
        count_(steps.recorded.size()),
        whole_(sums, steps),
        sums_(whole_) {}

  // From the earliest on, and what has passed is left out of what later ones are compared with.
  std::vector<Rise> find() && {
    std::vector<Rise> rises;
    for (std::size_t end = 1, first = 0; end <= count_; ++end) {
      if (level_until_ != 0 && end > level_until_) {
        first = std::max(first, level_until_);
        sums_.leave_out(std::exchange(level_since_, 0), std::exchange(level_until_, 0));
      }
      auto rise = rise_seen_by(first, end);
      if (!rise) continue;
      rise->is_routine = recurs(*rise, whole_, steps_);
      rises.push_back(*rise);
      if (!rise->is_routine && rise->to - rise->from > steps_in(kLasting)) {
        // It is the usual for as long as it lasts, and something else may come on top.
        first = level_since_ = rise->from;
        level_until_ = rise->to;
      } else {
        if (!rise->is_routine) sums_.leave_out(rise->from, rise->to);
        end = std::max(end, rise->to);
        first = end;
      }
    }
    return rises;
  }

 private:
  [[nodiscard]] std::size_t steps_in(Nanos time) const {
    return static_cast<std::size_t>(std::max<Nanos>(time / steps_.length, 4));
  }

  [[nodiscard]] std::size_t back_from(std::size_t step, Nanos time) const {
    const std::size_t earliest = step < level_until_ ? std::min(level_since_, step) : 0;
    return step - std::min(step - earliest, steps_in(time));
  }

  [[nodiscard]] Stretch before(std::size_t step) const {
    return sums_.between(back_from(step, kLookBack), step);
  }

  // For one false rise in a thousand ranges of twenty series. Wide windows are fewer, so chance has
  // fewer tries at them.
  [[nodiscard]] double evidence_needed(std::size_t width) const {
    return std::log(1000.0 * 20 * static_cast<double>(count_) / static_cast<double>(width));
  }

  // Of the windows that end there and begin at `first` or later.
  [[nodiscard]] std::optional<Rise> rise_seen_by(std::size_t first, std::size_t end) const {
    for (std::size_t width = 1; width <= std::min(end - first, steps_in(kLongestWindow));
         width *= 2) {
      // Windows overlap by three quarters.
      if (end != count_ && end % std::max<std::size_t>(width / 4, 1) != 0) break;
      const Stretch during = sums_.between(end - width, end);
      if (during.value <= 0 || during.time <= 0) continue;
      const Stretch earlier = before(end - width);
      if (earlier.time < during.time ||
          evidence_of_rise(earlier, during) < evidence_needed(width) ||
          !is_unusual(end - width, during.rate())) {
        continue;
      }
      // Its length is not known yet.
      if (!matters_({end - width, end, earlier.rate(), during.rate(), HUGE_VAL})) continue;
      const Rise rise = fitted(first, end - width, end);
      if (rise.to > rise.from && is_unusual(rise.from, rise.during) && matters_(rise)) return rise;
    }
    return std::nullopt;
  }

  // It must be twice the usual, or half as much again where that has been steady. The usual is also
  // that of the last hours, or the end of a lull would be a rise.
  [[nodiscard]] bool is_unusual(std::size_t step, double rate) const {
    constexpr std::size_t kPieces = 15;
    const std::size_t first = back_from(step, kLongLookBack);
    std::vector<double> rates;
    for (std::size_t i = 0; i < kPieces; ++i) {
      const Stretch piece = sums_.between(first + (step - first) * i / kPieces,
                                          first + (step - first) * (i + 1) / kPieces);
      if (piece.time > 0) rates.push_back(piece.rate());
    }
    if (rates.size() < 4) return false;
    const double median = median_of(rates);
    for (double& each : rates) each = std::abs(each - median);
    const double usual = std::max(median, before(step).rate());
    const bool is_long = step - first >= steps_in(kLasting);
    return rate > usual + std::clamp(is_long ? 12 * median_of(rates) : usual, usual / 2, usual);
  }

  // Moves the ends to where the steps between them are likelier at the raised rate than the usual.
  [[nodiscard]] Rise fitted(std::size_t first, std::size_t from, std::size_t to) const {
    for (int round = 0; round < 3; ++round) {
      const double raised = sums_.between(from, to).rate();
      const double usual = std::max(before(from).rate(), raised / 100);
      if (raised <= usual) break;
      const double divide = (raised - usual) / std::log(raised / usual);
      const auto gain = [&](std::size_t a, std::size_t b) {
        return sums_.between(a, b).value - divide * sums_.between(a, b).time;
      };
      // A later rise is another, if what lies between is too much for chance.
      const Stretch seen = sums_.between(from, to);
      const double patience = std::max(20 * seen.squares / seen.value / std::log(raised / usual),
                                       (divide - usual) * static_cast<double>(steps_.length) *
                                           static_cast<double>(steps_in(60 * kSecond)));
      to = from + 1;
      for (std::size_t end = to; end <= count_ && gain(to, end) > -patience; ++end) {
        if (gain(to, end) > 0) to = end;
      }
      from = to - 1;
      for (std::size_t start = from; start-- > first && gain(start, from) > -patience;) {
        if (gain(start, from) > 0) from = start;
      }
    }
    const Stretch during = sums_.between(from, to);
    const double usual = before(from).rate();
    return {from, to, usual, during.rate(), during.value - usual * during.time};
  }

  const TimeSteps& steps_;
  const std::function<bool(const Rise&)>& matters_;
  std::size_t count_;
  RunningSums whole_, sums_;
  std::size_t level_since_ = 0, level_until_ = 0;
};

}  // namespace

std::vector<Rise> find_rises(const StepSums& sums, const TimeSteps& steps,
                             const std::function<bool(const Rise&)>& matters) {
  return RiseFinder{sums, steps, matters}.find();
}

}  // namespace jvmbpf
