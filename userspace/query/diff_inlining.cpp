#include "userspace/query/diff_inlining.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <map>

namespace jvmbpf {
namespace {

using CallEdge = std::pair<std::uint32_t, std::uint32_t>;  // The names of a caller and a callee.

// How deep compilers commonly inline.
constexpr int kInliningLevels = 8;

class InliningFinder {
 public:
  InliningFinder(const PairedTree& tree, const NoiseModel& noise, const Diff& diff)
      : tree_(tree), noise_(noise), diff_(diff), selves_(diff.names.size()) {
    const std::vector<Amounts> totals = tree.totals();
    const std::vector<bool> outermost = tree.outermost(diff.names.size());
    for (std::uint32_t node = 1; node < totals.size(); ++node) {
      selves_[tree.nodes[node].name] += tree.nodes[node].self;
      if (outermost[node]) calls_[edge_to(node)] += totals[node];
    }
  }

  absl::flat_hash_set<CallEdge> find() && {
    constexpr double kMostOfIt = 0.6;
    for (const auto& [edge, amounts] : calls_) {
      const NoiseModel::Verdict verdict = noise_.judge(edge.second, amounts, noise_.whole());
      if (!can_be_inlined(edge) || std::abs(verdict.excess) <= verdict.noise / 2) continue;
      moves_[edge] = {verdict.excess, opposite(selves_[edge.first], verdict.excess)};
    }
    add_moves_of_callees();
    add_moves_to_neighbours();
    absl::flat_hash_set<CallEdge> inlined;
    for (const auto& [edge, move] : moves_) {
      if (move.elsewhere >= kMostOfIt * std::abs(move.change)) inlined.insert(edge);
    }
    return inlined;
  }

 private:
  struct Move {
    double change = 0;
    double elsewhere = 0;  // How much changed the other way, where inlining would put it.
  };

  [[nodiscard]] CallEdge edge_to(std::uint32_t node) const {
    return {tree_.nodes[tree_.nodes[node].parent].name, tree_.nodes[node].name};
  }

  [[nodiscard]] bool can_be_inlined(CallEdge edge) const {
    const CallTree::Name& caller = diff_.names[edge.first];
    const CallTree::Name& callee = diff_.names[edge.second];
    return caller.is_frame && callee.is_frame && callee.kind != FrameKind::kLabel &&
           (caller.kind == FrameKind::kKernel) == (callee.kind == FrameKind::kKernel);
  }

  [[nodiscard]] double opposite(const Amounts& amounts, double change) const {
    const double excess = noise_.judge(0, amounts, noise_.whole()).excess;
    return excess * change < 0 ? std::abs(excess) : 0;
  }

  // What the function calls on one side, its caller calls on the other.
  void add_moves_of_callees() {
    std::vector<Move*> move_at(tree_.nodes.size());
    absl::flat_hash_set<std::pair<const Move*, std::uint32_t>> counted;
    for (std::uint32_t node = 1; node < move_at.size(); ++node) {
      if (const auto move = moves_.find(edge_to(node)); move != moves_.end()) {
        move_at[node] = &move->second;
      }
      const std::uint32_t name = tree_.nodes[node].name;
      std::uint32_t above = tree_.nodes[node].parent;
      for (int level = 0; level < kInliningLevels; ++level, above = tree_.nodes[above].parent) {
        Move* move = move_at[above];
        if (move == nullptr) continue;
        const auto direct = calls_.find({edge_to(above).first, name});
        if (direct == calls_.end() || !counted.emplace(move, name).second) continue;
        move->elsewhere += opposite(direct->second, move->change);
      }
    }
  }

  // Where inlining is known at safepoints only, time goes to whatever is inlined next.
  void add_moves_to_neighbours() {
    const auto is_imprecise = [](const Amounts& each) {
      return 2 * (each.before.imprecise + each.after.imprecise) >
             static_cast<double>(each.before.value + each.after.value);
    };
    for (const auto& [edge, amounts] : calls_) {
      if (!is_imprecise(amounts)) continue;
      for (auto move = moves_.lower_bound({edge.first, 0});
           move != moves_.end() && move->first.first == edge.first; ++move) {
        if (!is_imprecise(calls_.at(move->first))) continue;
        move->second.elsewhere += opposite(amounts, move->second.change);
      }
    }
  }

  const PairedTree& tree_;
  const NoiseModel& noise_;
  const Diff& diff_;
  std::vector<Amounts> selves_;  // By name.
  absl::flat_hash_map<CallEdge, Amounts> calls_;
  std::map<CallEdge, Move> moves_;
};

PairedTree without_calls(const PairedTree& tree, const absl::flat_hash_set<CallEdge>& calls) {
  PairedTree kept;
  std::vector<std::uint32_t> places(tree.nodes.size());
  for (std::size_t i = 0; i < places.size(); ++i) {
    const auto& [parent, name, self] = tree.nodes[i];
    const bool goes = i == 0 || calls.contains({kept.nodes[places[parent]].name, name});
    places[i] = goes ? places[parent] : kept.child(places[parent], name);
    kept.nodes[places[i]].self += self;
  }
  return kept;
}

}  // namespace

PairedTree even_out_inlining(PairedTree tree, const NoiseModel& noise, Diff& diff) {
  for (int level = 0; level < kInliningLevels; ++level) {
    const absl::flat_hash_set<CallEdge> calls = InliningFinder{tree, noise, diff}.find();
    if (calls.empty()) break;
    tree = without_calls(tree, calls);
    std::vector<CallEdge> sorted{calls.begin(), calls.end()};
    std::ranges::sort(sorted);
    for (const auto& [caller, callee] : sorted) diff.inlined.push_back({callee, caller});
  }
  return tree;
}

}  // namespace jvmbpf
