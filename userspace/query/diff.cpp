#include "userspace/query/diff.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <span>
#include <tuple>

#include "base/usage_error.h"
#include "userspace/query/diff_basis.h"
#include "userspace/query/diff_causes.h"
#include "userspace/query/diff_inlining.h"
#include "userspace/query/setup_changes.h"

namespace jvmbpf {
namespace {

void compare_functions(const PairedTree& tree, const NoiseModel& noise, Diff& diff) {
  const std::vector<Amounts> by_node = tree.totals();
  const std::vector<bool> outermost = tree.outermost(diff.names.size());
  std::vector<Amounts> selves(diff.names.size()), totals(diff.names.size());
  for (std::size_t i = 1; i < by_node.size(); ++i) {
    selves[tree.nodes[i].name] += tree.nodes[i].self;
    if (outermost[i]) totals[tree.nodes[i].name] += by_node[i];
  }
  std::vector<std::size_t> ranks(diff.names.size(), diff.causes.size());
  for (std::size_t rank = diff.causes.size(); rank-- > 0;) ranks[diff.causes[rank].name] = rank;

  for (std::uint32_t name = 0; name < diff.names.size(); ++name) {
    if (!diff.names[name].is_frame || totals[name].empty()) continue;
    const bool is_cause = ranks[name] < diff.causes.size();
    const auto change_of = [&](const Amounts& amounts) {
      Diff::Change change = noise.describe(amounts);
      if (!diff.has_marked_cause()) return change;
      const NoiseModel::Verdict verdict = noise.judge(name, amounts, noise.whole());
      change.rate_significant =
          verdict.is_marked() || (is_cause && noise.judge(name, amounts, {}).is_marked());
      change.share_significant = verdict.is_marked() && change.share * change.rate > 0;
      return change;
    };
    diff.functions.push_back({name, change_of(selves[name]), change_of(totals[name])});
  }
  std::ranges::stable_sort(diff.functions, {}, [&](const Diff::Function& each) {
    return std::tuple{ranks[each.name], -std::abs(each.self.rate), -each.self.rate,
                      -std::abs(each.total.rate)};
  });
}

// Of folded stacks with two values on each line.
constexpr EventId kAfterColumn{0};
constexpr EventId kBeforeColumn{1};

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

// As `report -f folded` writes them by default.
bool starts_with_processes_of(const Profile& folded, const Profile& recording) {
  return std::ranges::all_of(std::span{folded.stacks}.subspan(1), [&](const StackNode& node) {
    return node.parent != kEmptyStack ||
           std::ranges::count(recording.processes, folded.frames[node.frame].name,
                              &Process::name) != 0;
  });
}

Result<Diff> compare_sides(const Profile& before, EventId before_column, const Profile& after,
                           const View& view, std::optional<Per> per) {
  View common = view;
  // Folded stacks don't say of which event they are. Those of `cpu` count ticks.
  const Profile& recording = before.is_folded() ? after : before;
  common.event = event_to_show(recording, view);
  if (before.is_folded() != after.is_folded() && view.by.empty() &&
      starts_with_processes_of(before.is_folded() ? before : after, recording))
    common.by = {GroupKey::kProcess};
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
  diff.tick = std::min(folded_tick(was), folded_tick(is));
  diff.reverse = view.reverse;
  diff.changes = setup_changes(was, is);
  TRY(set_basis(was, is, per, diff));

  TreePairer pairer{diff.names};
  PairedTree tree = pairer.pair(was, is, false);
  diff.nodes = view.reverse ? pairer.pair(was, is, true).values() : tree.values();
  const NoiseModel noise{diff, tree, pairer.own_names(was, is)};
  tree = even_out_inlining(std::move(tree), noise, diff);
  diff.compared = tree.values();
  diff.causes = find_causes(tree, noise, diff);
  judge_totals(noise, was, is, diff);
  compare_functions(tree, noise, diff);
  return diff;
}

}  // namespace

Result<Diff> compare_profiles(const Profile& before, const Profile& after, const View& view,
                              std::optional<Per> per) {
  return compare_sides(before, kAfterColumn, after, view, per);
}

Result<Diff> compare_columns(const Profile& folded, const View& view, std::optional<Per> per) {
  if (!folded.is_folded() || folded.events.size() <= raw(kBeforeColumn)) {
    return usage_error("diff takes two inputs, BEFORE and AFTER")
        .with_hint("only folded stacks with two values on each line need no other");
  }
  return compare_sides(folded, kBeforeColumn, folded, view, per);
}

// The limit is the user's own allowance for the machine, so the total gets no other.
double worst_regression(const Diff& diff) {
  double worst = diff.overall.rate > diff.sampling_noise ? diff.overall.rate : 0;
  for (const Diff::Cause& cause : diff.causes) {
    if (cause.change.rate_significant) worst = std::max(worst, cause.change.rate);
  }
  for (const Diff::Function& function : diff.functions) {
    if (function.self.rate_significant) worst = std::max(worst, function.self.rate);
  }
  // Growth from nothing counts as growth from the least that can be seen.
  const auto base = static_cast<double>(std::max(diff.before.total, diff.tick));
  return worst / (base * diff.before.rate_per_value);
}

}  // namespace jvmbpf
