#include <algorithm>
#include <cmath>
#include <map>

#include "base/text.h"
#include "base/units.h"
#include "userspace/formats/output.h"
#include "userspace/query/call_tree.h"
#include "userspace/query/diff.h"
#include "userspace/query/selection.h"

namespace jvmbpf {
namespace {

// The nodes of a CallTree or a Diff that `has_self` keeps, by their line up to the count. Two names
// can become one.
template <typename Tree, typename HasSelf>
std::map<std::string, std::vector<std::uint32_t>> folded_stacks(const Tree& tree,
                                                                HasSelf has_self) {
  std::vector<std::string> names;
  names.reserve(tree.names.size());
  for (const CallTree::Name& name : tree.names) {
    std::ranges::replace(names.emplace_back(printable(name.text)), ';', '_');
  }
  std::map<std::string, std::vector<std::uint32_t>> stacks;
  std::vector<std::uint32_t> path;
  for (std::uint32_t leaf = 0; leaf < tree.nodes.size(); ++leaf) {
    if (!has_self(tree.nodes[leaf].self)) continue;
    for (std::uint32_t node = leaf; node != 0; node = tree.nodes[node].parent) path.push_back(node);
    std::string line = path.empty() ? "[no frames];" : "";
    for (; !path.empty(); path.pop_back()) line.append(names[tree.nodes[path.back()].name]) += ';';
    line.pop_back();
    // flamegraph.pl would read a last frame such as "Worker 3" as another count.
    const std::size_t before_digits = line.find_last_not_of("0123456789");
    if (before_digits < line.size() - 1 && line[before_digits] == ' ') line[before_digits] = '_';
    stacks[std::move(line) + ' '].push_back(leaf);
  }
  return stacks;
}

}  // namespace

Result<void> write_folded(const Selection& selection, Output& out) {
  const CallTree tree = build_call_tree(selection, selection.view.reverse);
  auto stacks = folded_stacks(tree, [](std::uint64_t self) { return self != 0; });
  const std::uint64_t tick = folded_tick(selection);
  std::vector<std::string> lines;
  while (!stacks.empty()) {
    auto stack = stacks.extract(stacks.begin());
    std::uint64_t value = 0;
    for (const std::uint32_t node : stack.mapped()) value += tree.nodes[node].self;
    const std::uint64_t count = std::max<std::uint64_t>((value + tick / 2) / tick, 1);
    lines.push_back(std::move(stack.key()) + std::to_string(count) + '\n');
  }
  std::ranges::sort(lines);  // A count can sort against the rest of a name with a space.
  for (const std::string& line : lines) out.write(line);
  return {};
}

// As difffolded.pl writes, for flamegraph.pl. BEFORE is scaled to AFTER's seconds or requests.
Result<void> write_folded_diff(const Diff& diff, Output& out) {
  const double scale = diff.before.rate_per_value / diff.after.rate_per_value;
  // As totals, the sides differ only in how their fractions were made whole.
  const double finer = diff.per == Per::kRun ? std::max(1 / scale, 1.0) : 1;
  const auto has_self = [](const Diff::Pair& self) { return self.before != 0 || self.after != 0; };
  double carry = 0;  // Rounding each line alone would drop the small ones from the sum.
  for (const auto& [line, nodes] : folded_stacks(diff, has_self)) {
    Diff::Pair value;
    for (const std::uint32_t node : nodes) {
      value.before += diff.nodes[node].self.before;
      value.after += diff.nodes[node].self.after;
    }
    carry += ratio(value.before, diff.tick) * scale * finer;
    const long long before = value.before == 0 ? 0 : std::max(std::llround(carry), 0LL);
    carry -= static_cast<double>(before);
    out.print("{}{} {}\n", line, before, std::llround(ratio(value.after, diff.tick) * finer));
  }
  return {};
}

}  // namespace jvmbpf
