#include "userspace/query/diff_causes.h"

#include <algorithm>
#include <functional>

namespace jvmbpf {
namespace {

// The samples of a function: with all that it calls, or without. The libraries that one of the
// user's own functions calls count as that function itself.
struct CodePart {
  std::uint32_t name = 0;
  bool with_callees = false;
};

struct PartSums {
  std::vector<Amounts> selves, totals;  // By name.
  Amounts all;

  [[nodiscard]] const Amounts& of(CodePart part) const {
    return (part.with_callees ? totals : selves)[part.name];
  }
};

// Takes the best explanation of what is left out of the tree, again and again. So a caller is
// listed only for what its listed callees don't explain.
class CauseFinder {
 public:
  CauseFinder(PairedTree tree, const NoiseModel& noise, const Diff& diff)
      : tree_(std::move(tree)),
        noise_(noise),
        diff_(diff),
        outermost_(tree_.outermost(diff.names.size())),
        owners_(tree_.owners(noise.is_own())),
        depths_(diff.names.size()) {
    std::vector<std::uint32_t> levels(tree_.nodes.size());
    for (std::size_t i = 1; i < owners_.size(); ++i) {
      const auto& [parent, name, self] = tree_.nodes[i];
      levels[i] = levels[parent] + 1;
      if (outermost_[i]) depths_[name] = std::max(depths_[name], levels[i]);
    }
    left_ = sums_of(tree_);
  }

  std::vector<Diff::Cause> find() && {
    constexpr std::size_t kMostMarked = 20;
    constexpr std::size_t kMostUnmarked = 5;
    constexpr double kBeyondAnyDrift = 2;
    take_while_any(kMostMarked);
    const auto [less, more] = std::minmax({noise_.before(left_.all), noise_.after(left_.all)});
    if (more > kBeyondAnyDrift * less) {
      allows_for_rest_ = false;
      take_while_any(kMostMarked);
    }
    std::ranges::stable_sort(causes_, std::greater{},
                             [](const Diff::Cause& each) { return std::abs(each.change.rate); });
    if (!causes_.empty()) return std::move(causes_);
    wants_marked_ = false;
    // With nothing that even comes near, it is more use to see where the total went.
    const auto nearest = best_part();
    const auto verdict = nearest ? judge(nearest->name, left_.of(*nearest)) : NoiseModel::Verdict{};
    allows_for_rest_ = std::abs(verdict.apart) > 3 * verdict.sampling;
    take_while_any(kMostUnmarked);
    return std::move(causes_);
  }

 private:
  [[nodiscard]] NoiseModel::Verdict judge(std::uint32_t name, const Amounts& amounts) const {
    return noise_.judge(name, amounts, allows_for_rest_ ? left_.all : Amounts{});
  }

  // 0 if it can't be a cause.
  [[nodiscard]] double merit(CodePart part) const {
    const Amounts& amounts = left_.of(part);
    if (amounts.empty()) return 0;
    const NoiseModel::Verdict verdict = judge(part.name, amounts);
    if (verdict.sampling == 0) return 0;
    if (wants_marked_) return verdict.is_marked() ? std::abs(verdict.excess) / verdict.sampling : 0;
    const double change = noise_.change(amounts);
    if (verdict.apart * change <= 0 || std::abs(change) < noise_.size(noise_.whole()) / 200)
      return 0;
    // Both its size, and how near it comes to being marked.
    return std::pow(verdict.apart + verdict.excess, 2) / verdict.noise;
  }

  void for_each_part(const std::function<void(CodePart)>& visit) const {
    for (std::uint32_t name = 1; name < diff_.names.size(); ++name) {
      if (!diff_.names[name].is_frame || left_.totals[name].empty()) continue;
      visit({name, false});
      visit({name, true});
    }
  }

  [[nodiscard]] std::optional<CodePart> best_part() const {
    std::optional<CodePart> best;
    double most = 0;
    for_each_part([&](CodePart part) {
      const double its = merit(part);
      if (its <= most) return;
      most = its;
      best = part;
    });
    return best;
  }

  [[nodiscard]] PartSums sums_of(const PairedTree& tree) const {
    const std::vector<Amounts> totals = tree.totals();
    const std::vector<Amounts> none(diff_.names.size());
    PartSums sums{none, none, totals[0]};
    for (std::size_t i = 1; i < totals.size(); ++i) {
      if (totals[i].empty()) continue;
      const auto& [parent, name, self] = tree.nodes[i];
      if (outermost_[i]) sums.totals[name] += totals[i];
      sums.selves[name] += self;
      if (owners_[i] != name) sums.selves[owners_[i]] += self;
    }
    return sums;
  }

  // By node: whether the samples that end there are the part's.
  [[nodiscard]] std::vector<bool> members(CodePart part) const {
    std::vector<bool> is_member(owners_.size());
    for (std::size_t i = 1; i < is_member.size(); ++i) {
      const PairedTree::Node& node = tree_.nodes[i];
      is_member[i] = node.name == part.name ||
                     (part.with_callees ? is_member[node.parent] : owners_[i] == part.name);
    }
    return is_member;
  }

  [[nodiscard]] PartSums sums_within(CodePart part) const {
    const std::vector<bool> is_member = members(part);
    PairedTree only;
    only.nodes = tree_.nodes;
    for (std::size_t i = 0; i < is_member.size(); ++i) {
      if (!is_member[i]) only.nodes[i].self = {};
    }
    return sums_of(only);
  }

  // The smallest piece of a part that explains nearly all of its change. Or most of it, if the
  // remainder will be found by itself.
  [[nodiscard]] CodePart narrowed(CodePart part) const {
    constexpr double kNearlyAll = 0.8;
    const PartSums within = sums_within(part);
    const double change = noise_.change(within.all);
    const auto order = [&](CodePart each) {
      return std::tuple{noise_.size(left_.of(each)), -static_cast<double>(depths_[each.name]),
                        each.with_callees};
    };
    CodePart best = part;
    for_each_part([&](CodePart piece) {
      const Amounts& inside = within.of(piece);
      const double explained = noise_.change(inside) / change;
      if (explained < 0.5 || order(piece) >= order(best) || merit(piece) == 0 ||
          noise_.size(inside) < kNearlyAll * noise_.size(left_.of(piece))) {
        return;
      }
      if (explained >= kNearlyAll || judge(part.name, within.all.without(inside)).is_marked())
        best = piece;
    });
    return best;
  }

  // Of those that `fits`, the name under which most of the change is, and the outermost of such.
  [[nodiscard]] std::uint32_t holder_of_most(const std::vector<Amounts>& by_name, double change,
                                             const std::function<bool(std::uint32_t)>& fits) const {
    std::uint32_t found = 0;
    for (std::uint32_t name = 1; name < by_name.size(); ++name) {
      if (noise_.change(by_name[name]) / change <= 0.5 || !fits(name)) continue;
      if (found == 0 || depths_[name] < depths_[found]) found = name;
    }
    return found;
  }

  // The function that the part's own calls, if most of the change is in one.
  [[nodiscard]] std::uint32_t callee_with_most(CodePart part) const {
    const std::vector<bool> is_member = members(part);
    std::vector<std::uint32_t> callees(is_member.size());
    std::vector<Amounts> by_callee(diff_.names.size());
    for (std::size_t i = 1; i < is_member.size(); ++i) {
      const auto& [parent, name, self] = tree_.nodes[i];
      if (name == part.name) continue;
      callees[i] = tree_.nodes[parent].name == part.name ? name : callees[parent];
      if (is_member[i]) by_callee[callees[i]] += self;
    }
    return holder_of_most(by_callee, noise_.change(left_.of(part)),
                          [](std::uint32_t) { return true; });
  }

  // A function can be found for itself, and later for its callees.
  void add(const Diff::Cause& cause) {
    const auto earlier = std::ranges::find_if(causes_, [&](const Diff::Cause& each) {
      return each.name == cause.name &&
             (!wants_marked_ || each.change.rate * cause.change.rate > 0);
    });
    if (earlier == causes_.end()) return causes_.push_back(cause);
    earlier->callee = 0;
    earlier->change.value.before += cause.change.value.before;
    earlier->change.value.after += cause.change.value.after;
    earlier->change.rate += cause.change.rate;
    earlier->change.share += cause.change.share;
  }

  void take(CodePart part) {
    Diff::Cause cause;
    if (!noise_.is_own()[part.name]) {
      const double change = noise_.change(left_.of(part));
      cause.caller = holder_of_most(sums_within(part).selves, change,
                                    [&](std::uint32_t name) { return noise_.is_own()[name]; });
      // It is the user's function that changed, unless that is so large as to hide the change.
      const Amounts& owner = left_.selves[cause.caller];
      if (cause.caller != 0 && merit({cause.caller, false}) > 0 &&
          noise_.change(owner) / change > 0.5) {
        part = {std::exchange(cause.caller, 0), false};
      }
    }
    cause.name = part.name;
    cause.callee = callee_with_most(part);
    cause.change = noise_.describe(left_.of(part));
    cause.change.rate_significant = wants_marked_;
    add(cause);
    const std::vector<bool> is_member = members(part);
    for (std::size_t i = 0; i < is_member.size(); ++i) {
      if (is_member[i]) tree_.nodes[i].self = {};
    }
    left_ = sums_of(tree_);
  }

  void take_while_any(std::size_t most) {
    while (causes_.size() < most) {
      const auto part = best_part();
      if (!part) return;
      take(narrowed(*part));
    }
  }

  PairedTree tree_;
  const NoiseModel& noise_;
  const Diff& diff_;
  std::vector<bool> outermost_;
  std::vector<std::uint32_t> owners_;
  std::vector<std::uint32_t> depths_;  // By name.
  PartSums left_;
  bool wants_marked_ = true;
  bool allows_for_rest_ = true;
  std::vector<Diff::Cause> causes_;
};

}  // namespace

std::vector<Diff::Cause> find_causes(PairedTree tree, const NoiseModel& noise, const Diff& diff) {
  return CauseFinder{std::move(tree), noise, diff}.find();
}

}  // namespace jvmbpf
