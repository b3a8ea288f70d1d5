#include "userspace/query/diff_noise.h"

#include <algorithm>

#include "base/units.h"

namespace jvmbpf {
namespace {

// The chance that sampling alone gets the total marked, and that it gets any function marked.
constexpr double kFalseAlarmChance = 0.001;
// By how much equal runs differ, as a part of the code's size. docs/diff.md has the measurements.
constexpr double kDriftOfCode = 0.2;
constexpr double kDriftOfTotal = 0.1;
constexpr double kMostUnsteadyPartOfWhole = 0.25;
// As parts of the whole. Time shifts among the methods of a library with how the JIT compiler has
// joined them, and in the kernel with the state of the machine.
constexpr double kLeastChange = 0.02;
constexpr double kLeastChangeOfOthersCode = 0.05;

// How many standard deviations a normal variable passes with that chance, on either side.
double deviations_for(double chance) {
  double deviations = 0;
  while (std::erfc(deviations / std::sqrt(2.0)) > chance) deviations += 0.01;
  return deviations;
}

double typical_sample(const Amount& part, const Amount& whole) {
  const Amount& known = part.value > 0 ? part : whole;
  return known.value > 0 ? known.squares / static_cast<double>(known.value) : 0;
}

// Ticks come at fixed times, so a stretch on a CPU is off by less than one however long it is.
double variance_of_ticks(const Selection& selection) {
  absl::flat_hash_map<std::uint16_t, Nanos> latest;  // By CPU.
  double variance = 0;
  for (const Sample* sample : selection.samples) {
    const auto [entry, is_first] = latest.try_emplace(sample->cpu, sample->time);
    const Nanos gap = sample->time - std::exchange(entry->second, sample->time);
    if (!is_first && sample->count == 1 && gap > 0 && ratio(gap, sample->weight) < 1.5) continue;
    const auto value = static_cast<double>(selection.value(*sample));
    variance += value * value / std::max(sample->count, 1U);
  }
  return variance;
}

}  // namespace

NoiseModel::NoiseModel(const Diff& diff, const PairedTree& tree, std::vector<bool> is_own)
    : diff_(diff),
      whole_(tree.totals().front()),
      is_own_(std::move(is_own)),
      // Bonferroni's correction, for each function's self and total.
      deviations_(deviations_for(kFalseAlarmChance / static_cast<double>(2 * diff.names.size()))),
      median_factor_(median_factor(tree)) {}

double NoiseModel::before(const Amounts& part) const {
  return static_cast<double>(part.before.value) * diff_.before.rate_per_value;
}

double NoiseModel::after(const Amounts& part) const {
  return static_cast<double>(part.after.value) * diff_.after.rate_per_value;
}

// With few samples either estimate of the variance can be far too small, so the larger counts.
double NoiseModel::sampling_deviation(const Amounts& part) const {
  const double before_scale = diff_.before.rate_per_value;
  const double after_scale = diff_.after.rate_per_value;
  double before_sample = typical_sample(part.before, whole_.before);
  double after_sample = typical_sample(part.after, whole_.after);
  if (before_sample == 0) before_sample = after_sample;
  if (after_sample == 0) after_sample = before_sample;
  const double before_step = before_sample * before_scale;
  const double after_step = after_sample * after_scale;
  if (part.empty() || before_step == 0 || after_step == 0) return 0;
  // The rate that both would have if nothing had changed, from the samples of both.
  const double pooled =
      (before(part) / before_step + after(part) / after_step) / (1 / before_step + 1 / after_step);
  return std::sqrt(std::max(before(part) * before_step + after(part) * after_step,
                            pooled * (before_step + after_step)));
}

double NoiseModel::factor_of_rest(const Amounts& part, const Amounts& all) const {
  constexpr double kEnoughToGoBy = 0.2;
  Amounts rest = all.without(part);
  if (size(rest) < kEnoughToGoBy * size(all)) rest = all;
  // Unsteady code says less about the machine.
  const auto steady = [](const Amount& each) {
    const auto value = static_cast<double>(each.value);
    return std::max(value - each.unsteady, value / 4);
  };
  if (before(rest) == 0 || after(rest) == 0) return 1;
  return steady(rest.after) * diff_.after.rate_per_value /
         (steady(rest.before) * diff_.before.rate_per_value);
}

// Of the larger functions, if there are enough. Unlike the sum of the rest, one that did change
// doesn't make the others seem to have.
std::optional<double> NoiseModel::median_factor(const PairedTree& tree) const {
  constexpr std::size_t kEnoughFunctions = 5;
  const std::vector<std::uint32_t> owners = tree.owners(is_own_);
  std::vector<Amounts> by_name(is_own_.size());
  for (std::size_t i = 1; i < owners.size(); ++i) {
    by_name[owners[i] != 0 ? owners[i] : tree.nodes[i].name] += tree.nodes[i].self;
  }
  std::vector<double> factors;
  for (const Amounts& each : by_name) {
    const bool is_steady = 2 * each.before.unsteady < static_cast<double>(each.before.value);
    if (is_steady && size(each) >= kLeastChange * size(whole_) && after(each) > 0 &&
        sampling_deviation(each) < size(each) / 4) {
      factors.push_back(after(each) / before(each));
    }
  }
  if (factors.size() < kEnoughFunctions) return std::nullopt;
  std::ranges::sort(factors);
  return std::sqrt(factors[factors.size() / 2] * factors[(factors.size() - 1) / 2]);
}

NoiseModel::Verdict NoiseModel::judge(std::uint32_t name, const Amounts& part,
                                      const Amounts& all) const {
  // Beyond this it is the load, or other code, and says no more about the machine.
  constexpr double kLargestMove = 1.5;
  const double of_rest = factor_of_rest(part, all);
  const double typical = all.empty() ? 1 : median_factor_.value_or(of_rest);
  // Some code feels a slower machine twice as much as the rest does, and some not at all.
  const auto furthest = [&](double factor) {
    return before(part) * factor * std::clamp(factor, 1 / kLargestMove, kLargestMove);
  };
  const auto [low, high] = std::minmax({before(part), furthest(of_rest), furthest(typical)});
  const double is = after(part);
  const double unsteady = (part.before.unsteady * diff_.before.rate_per_value +
                           part.after.unsteady * diff_.after.rate_per_value) /
                          2;
  const double drift =
      kDriftOfCode * size(part) + std::min(unsteady, kMostUnsteadyPartOfWhole * size(whole_));
  const double least = is_own_[name] || diff_.names[name].kind == FrameKind::kNative
                           ? kLeastChange
                           : kLeastChangeOfOthersCode;
  const double sampling = sampling_deviation(part);
  return {.excess = is - std::clamp(is, low, high),
          .apart = is - before(part) * typical,
          .sampling = sampling,
          .noise = std::max(std::hypot(deviations_ * sampling, drift), least * size(whole_))};
}

Diff::Change NoiseModel::describe(const Amounts& part) const {
  return {.value = {part.before.value, part.after.value},
          .rate = change(part),
          .share = ratio(part.after.value, whole_.after.value) -
                   ratio(part.before.value, whole_.before.value)};
}

void judge_totals(const NoiseModel& noise, const Selection& before, const Selection& after,
                  Diff& diff) {
  double deviation = noise.sampling_deviation(noise.whole());
  const auto counts_ticks = [](const Selection& side) {
    return side.event().quantity == Quantity::kCpuTime && !side.profile.imported;
  };
  // Only for whole runs: other recordings also differ by which work happened to fall into them.
  if (diff.per == Per::kRun && diff.before.is_whole_run && diff.after.is_whole_run &&
      counts_ticks(before) && counts_ticks(after)) {
    deviation = std::sqrt(variance_of_ticks(before) + variance_of_ticks(after));
  }
  diff.sampling_noise = deviations_for(kFalseAlarmChance) * deviation;
  diff.overall = noise.describe(noise.whole());
  const double size = std::abs(diff.overall.rate);
  double explained = 0;
  for (const Diff::Cause& cause : diff.causes) {
    if (cause.change.rate_significant) explained += cause.change.rate;
  }
  diff.overall.rate_significant =
      size > diff.sampling_noise &&
      (size > kDriftOfTotal * noise.size(noise.whole()) || explained / diff.overall.rate >= 0.5);
}

}  // namespace jvmbpf
