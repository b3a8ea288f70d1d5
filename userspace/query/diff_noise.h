#pragma once

// Tells changes from noise, which has three parts. Samples are few. A machine is faster or has more
// load in one run than in the next, which moves most code together, though not all of it. And the
// same code is compiled differently, or finds other things in the caches.

#include <cmath>

#include "userspace/query/diff_tree.h"

namespace jvmbpf {

// All that it gives is in the Diff's `rate_unit`. It borrows the Diff.
class NoiseModel {
 public:
  // `is_own` is by name.
  NoiseModel(const Diff& diff, const PairedTree& tree, std::vector<bool> is_own);

  // How some code's change stands against that of the rest.
  struct Verdict {
    double excess = 0;    // The part that is left if it may or may not have moved with the rest.
    double apart = 0;     // The part that is left if it has.
    double sampling = 0;  // One standard deviation.
    double noise = 0;     // As much as all three parts can explain.

    [[nodiscard]] bool is_marked() const { return noise > 0 && std::abs(excess) > noise; }
  };
  // `all` includes `part`. If it is empty, nothing is taken to have moved.
  [[nodiscard]] Verdict judge(std::uint32_t name, const Amounts& part, const Amounts& all) const;

  [[nodiscard]] double before(const Amounts& part) const;
  [[nodiscard]] double after(const Amounts& part) const;
  [[nodiscard]] double change(const Amounts& part) const { return after(part) - before(part); }
  [[nodiscard]] double size(const Amounts& part) const { return (before(part) + after(part)) / 2; }
  [[nodiscard]] double sampling_deviation(const Amounts& part) const;
  // Without its marks.
  [[nodiscard]] Diff::Change describe(const Amounts& part) const;
  [[nodiscard]] const Amounts& whole() const { return whole_; }
  [[nodiscard]] const std::vector<bool>& is_own() const { return is_own_; }

 private:
  [[nodiscard]] double factor_of_rest(const Amounts& part, const Amounts& all) const;
  [[nodiscard]] std::optional<double> median_factor(const PairedTree& tree) const;

  const Diff& diff_;
  Amounts whole_;
  std::vector<bool> is_own_;
  double deviations_;
  std::optional<double> median_factor_;
};

// Sets `overall` and `sampling_noise`, once the causes are known.
void judge_totals(const NoiseModel& noise, const Selection& before, const Selection& after,
                  Diff& diff);

}  // namespace jvmbpf
