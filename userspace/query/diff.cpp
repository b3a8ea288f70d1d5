#include "userspace/query/diff.h"

#include <absl/container/flat_hash_map.h>
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <tuple>

#include "base/units.h"
#include "base/usage_error.h"
#include "userspace/query/setup_changes.h"
#include "userspace/query/stable_name.h"

namespace jvmbpf {
namespace {

// The chance that sampling noise alone gets anything in a whole comparison marked.
constexpr double kFalseAlarmChance = 0.001;

// A sum of sample values. Samples come as a Poisson process, so its variance is sum * grain.
struct Measure {
  std::uint64_t sum = 0;
  double grain = 1;  // The typical sample's value: the sum of their squares over their sum.
};

struct FunctionMeasure {
  Measure self;
  Measure total;
};

struct MeasuredSide {
  Measure overall;
  std::vector<FunctionMeasure> functions;  // By the Diff's name.
};

// Puts two call trees into one Diff, under names that both can have.
class TreeMerger {
 public:
  explicit TreeMerger(Diff& diff) : diff_(diff) {
    diff_.names.push_back({.text = "all"});
    diff_.nodes.emplace_back();
  }

  // The tree with the Diff's names. Siblings may then share one.
  CallTree renamed(CallTree tree) {
    std::vector<std::uint32_t> numbers(tree.names.size());
    for (std::size_t i = 1; i < numbers.size(); ++i) {
      CallTree::Name& name = tree.names[i];
      name.text = stable_name(std::move(name.text));
      const auto [entry, added] = names_.try_emplace(name.text, diff_.names.size());
      if (added) diff_.names.push_back(name);
      if (name.is_frame) diff_.names[entry->second] = name;
      numbers[i] = entry->second;
    }
    for (CallTree::Node& node : tree.nodes) node.name = numbers[node.name];
    tree.names = diff_.names;
    return tree;
  }

  void add(const CallTree& tree, std::uint64_t Diff::Pair::*side) {
    std::vector<std::uint32_t> merged(tree.nodes.size());
    for (std::size_t i = 0; i < merged.size(); ++i) {
      const CallTree::Node& node = tree.nodes[i];
      if (i > 0) merged[i] = child(merged[node.parent], node.name);
      diff_.nodes[merged[i]].self.*side += node.self;
      diff_.nodes[merged[i]].total.*side += node.total;
    }
  }

 private:
  std::uint32_t child(std::uint32_t parent, std::uint32_t name) {
    const auto [entry, added] = children_.try_emplace({parent, name}, diff_.nodes.size());
    if (added) diff_.nodes.push_back({parent, name, {}, {}});
    return entry->second;
  }

  Diff& diff_;
  absl::flat_hash_map<std::string, std::uint32_t> names_;
  absl::flat_hash_map<std::pair<std::uint32_t, std::uint32_t>, std::uint32_t> children_;
};

MeasuredSide measure_functions(CallTree tree, const Selection& selection, std::size_t names) {
  std::vector<double> squares(tree.nodes.size());
  double all_squares = 0;
  for (std::size_t i = 0; i < selection.samples.size(); ++i) {
    const auto value = static_cast<double>(selection.value(*selection.samples[i]));
    const double square = value * value / std::max(selection.samples[i]->count, 1U);
    squares[tree.sample_nodes[i]] += square;
    all_squares += square;
  }
  const double grain = selection.total > 0 ? all_squares / static_cast<double>(selection.total) : 1;
  MeasuredSide side{{selection.total, grain}, {names, {{0, grain}, {0, grain}}}};
  for (const FunctionTotal& function : function_totals(tree)) {
    side.functions[function.name].self.sum = function.self;
    side.functions[function.name].total.sum = function.total;
  }
  // The same sums over the squares, which fit in an integer when counted in grains.
  for (CallTree::Node& node : tree.nodes) node.total = 0;
  for (std::size_t i = tree.nodes.size(); i-- > 0;) {
    CallTree::Node& node = tree.nodes[i];
    node.self = squares[i] > 0 ? std::max(std::llround(squares[i] / grain), 1LL) : 0;
    node.total += node.self;
    if (i > 0) tree.nodes[node.parent].total += node.total;
  }
  for (const FunctionTotal& function : function_totals(tree)) {
    auto& [self, total] = side.functions[function.name];
    if (self.sum > 0) self.grain *= ratio(function.self, self.sum);
    if (total.sum > 0) total.grain *= ratio(function.total, total.sum);
  }
  return side;
}

// Tells changes from noise, for all the comparisons of one Diff together (Bonferroni).
class NoiseTest {
 public:
  NoiseTest(const Diff& diff, std::size_t comparisons)
      : diff_(diff), chance_(kFalseAlarmChance / static_cast<double>(comparisons)) {}

  [[nodiscard]] Diff::Change change(Measure before, Measure after) const {
    const Difference rate =
        difference(before, diff_.before.rate_per_value, after, diff_.after.rate_per_value);
    Difference share =
        difference(before, ratio(1, diff_.before.total), after, ratio(1, diff_.after.total));
    // A share is bounded by its whole, which makes it binomial.
    share.variance *= 1 - ratio(before.sum + after.sum, diff_.before.total + diff_.after.total);
    return {.value = {before.sum, after.sum},
            .rate = rate.value,
            .share = share.value,
            .rate_significant = beyond_noise(rate),
            .share_significant =
                diff_.before.total > 0 && diff_.after.total > 0 && beyond_noise(share)};
  }

 private:
  struct Difference {
    double value = 0;
    double variance = 0;
  };

  // With few samples either estimate of the variance can be far too small, so the larger counts.
  static Difference difference(Measure before, double before_scale, Measure after,
                               double after_scale) {
    const double was = static_cast<double>(before.sum) * before_scale;
    const double is = static_cast<double>(after.sum) * after_scale;
    if (before_scale == 0 || after_scale == 0) return {is - was, 0};
    const double before_step = before.grain * before_scale;
    const double after_step = after.grain * after_scale;
    const double pooled =
        (was / before_scale + is / after_scale) / (1 / before_scale + 1 / after_scale);
    return {is - was,
            std::max(was * before_step + is * after_step, pooled * (before_step + after_step))};
  }

  [[nodiscard]] bool beyond_noise(Difference difference) const {
    return difference.variance > 0 &&
           std::erfc(std::abs(difference.value) / std::sqrt(2 * difference.variance)) < chance_;
  }

  const Diff& diff_;
  double chance_;
};

void compare_functions(Diff& diff, const MeasuredSide& before, const MeasuredSide& after) {
  const auto functions = std::ranges::count(diff.names, true, &CallTree::Name::is_frame);
  const NoiseTest test{diff, 4 * static_cast<std::size_t>(functions) + 1};
  diff.overall = test.change(before.overall, after.overall);
  for (std::uint32_t name = 0; name < diff.names.size(); ++name) {
    if (!diff.names[name].is_frame) continue;
    diff.functions.push_back(
        {name, test.change(before.functions[name].self, after.functions[name].self),
         test.change(before.functions[name].total, after.functions[name].total)});
  }
  std::ranges::stable_sort(diff.functions, std::greater{}, [](const Diff::Function& each) {
    return std::tuple{each.self.significant(), each.self.significant() || each.total.significant(),
                      std::abs(each.self.rate), each.self.rate, std::abs(each.total.rate)};
  });
}

// Of folded stacks with two values on each line.
constexpr EventId kAfterColumn{0};
constexpr EventId kBeforeColumn{1};

Diff::Side side_of(const Selection& selection, bool timed) {
  Diff::Side side;
  side.duration = selection.duration;
  side.total = selection.total;
  for (const Sample* sample : selection.samples) side.samples += sample->count;
  if (timed) side.rate_per_value = ratio(selection.unit == "ns" ? 1 : kSecond, selection.duration);
  if (selection.profile.is_folded()) side.rate_per_value = ratio(1, selection.event().period);
  return side;
}

Result<Selection> select_side(const Profile& profile, View view, std::string_view which,
                              EventId column) {
  if (profile.is_folded()) view.event = profile.events[raw(column)].name;
  auto selection = select_samples(profile, view);
  if (!selection) return selection.error().with_context(which);
  if (!profile.is_folded() && selection->duration == 0 && selection->samples.empty()) {
    return Error{fmt::format("nothing was recorded in the time range of {}", which)}.with_hint(
        "`jvmbpf info` shows when it was made, and for how long");
  }
  return selection;
}

Result<Diff> compare_sides(const Profile& before, EventId before_column, const Profile& after,
                           const View& view) {
  View common = view;
  // Folded stacks don't say of which event they are. Those of `cpu` count ticks.
  const Profile& recording = before.is_folded() ? after : before;
  common.event = event_to_show(recording, view);
  const auto event = std::ranges::find(recording.events, common.event, &Event::name);
  const bool is_cpu = event != recording.events.end() && event->quantity == Quantity::kCpuTime;
  common.count =
      view.count || recording.is_folded() || ((before.is_folded() || after.is_folded()) && is_cpu);
  TRY_VALUE(was, select_side(before, common, "BEFORE", before_column));
  TRY_VALUE(is, select_side(after, common, "AFTER", kAfterColumn));
  if (was.samples.empty() && is.samples.empty()) {
    return Error{"neither input has a sample to compare"}.with_hint(
        "check the filters and the time ranges");
  }

  Diff diff;
  const Selection& described = before.is_folded() ? is : was;
  diff.event = described.event().name;
  diff.unit = described.unit;
  const bool timed = was.duration > 0 && is.duration > 0;
  diff.rate_unit = diff.unit;
  if (timed) diff.rate_unit = diff.unit == "ns" ? busy_unit(described.event()) : diff.unit + "/s";
  diff.tick = std::min(folded_tick(was), folded_tick(is));
  diff.before = side_of(was, timed);
  diff.after = side_of(is, timed);
  diff.changes = setup_changes(was, is);

  TreeMerger merger{diff};
  const auto add_side = [&](const Selection& selection, auto side) {
    CallTree tree = merger.renamed(build_call_tree(selection));
    if (view.reverse) {
      merger.add(merger.renamed(build_call_tree(selection, true)), side);
    } else {
      merger.add(tree, side);
    }
    return tree;
  };
  CallTree old_tree = add_side(was, &Diff::Pair::before);
  CallTree new_tree = add_side(is, &Diff::Pair::after);
  compare_functions(diff, measure_functions(std::move(old_tree), was, diff.names.size()),
                    measure_functions(std::move(new_tree), is, diff.names.size()));
  return diff;
}

}  // namespace

Result<Diff> compare_profiles(const Profile& before, const Profile& after, const View& view) {
  return compare_sides(before, kAfterColumn, after, view);
}

Result<Diff> compare_columns(const Profile& folded, const View& view) {
  if (!folded.is_folded() || folded.events.size() <= raw(kBeforeColumn)) {
    return usage_error("diff takes two inputs, BEFORE and AFTER")
        .with_hint("only folded stacks with two values on each line need no other");
  }
  return compare_sides(folded, kBeforeColumn, folded, view);
}

double worst_regression(const Diff& diff) {
  double worst = diff.overall.rate_significant ? std::max(diff.overall.rate, 0.0) : 0;
  for (const Diff::Function& function : diff.functions) {
    if (function.self.rate_significant) worst = std::max(worst, function.self.rate);
  }
  // Growth from nothing counts as growth from the least that can be seen.
  const auto base = static_cast<double>(std::max(diff.before.total, diff.tick));
  return worst / (base * diff.before.rate_per_value);
}

}  // namespace jvmbpf
