#include <algorithm>
#include <map>

#include "base/text.h"
#include "userspace/profile/call_tree.h"
#include "userspace/report/folded_text.h"
#include "userspace/report/formats.h"

namespace jvmbpf {

std::string folded_name(std::string_view name) {
  std::string text = printable(name);
  std::ranges::replace(text, ';', '_');
  return text;
}

std::uint64_t folded_tick(const Profile& profile, const Selection& selection) {
  if (selection.count || profile.events.empty()) return 1;
  const Event& event = profile.events[raw(selection.event)];
  return event.name == "cpu" && event.period != 0 ? event.period : 1;
}

Result<void> write_folded(const Profile& profile, const View& view, Output& out) {
  TRY_VALUE(selection, select_samples(profile, view));
  const CallTree tree = build_call_tree(profile, view, selection);
  std::vector<std::string> names;
  names.reserve(tree.names.size());
  for (const CallTree::Name& name : tree.names) names.push_back(folded_name(name.text));

  std::map<std::string, std::uint64_t> stacks;  // Two names can become one.
  std::vector<std::uint32_t> path;
  for (std::uint32_t leaf = 0; leaf < tree.nodes.size(); ++leaf) {
    if (tree.nodes[leaf].self == 0) continue;
    for (std::uint32_t node = leaf; node != 0; node = tree.nodes[node].parent) path.push_back(node);
    std::string line = path.empty() ? "[no frames];" : "";
    for (; !path.empty(); path.pop_back()) line.append(names[tree.nodes[path.back()].name]) += ';';
    line.pop_back();
    // flamegraph.pl would read a last frame such as "Worker 3" as a second count.
    const std::size_t before_digits = line.find_last_not_of("0123456789");
    if (before_digits < line.size() - 1 && line[before_digits] == ' ') line[before_digits] = '_';
    stacks[std::move(line) + ' '] += tree.nodes[leaf].self;
  }
  const std::uint64_t tick = folded_tick(profile, selection);
  std::vector<std::string> lines;
  while (!stacks.empty()) {
    auto stack = stacks.extract(stacks.begin());
    const std::uint64_t count = std::max<std::uint64_t>((stack.mapped() + tick / 2) / tick, 1);
    lines.push_back(std::move(stack.key()) + std::to_string(count) + '\n');
  }
  std::ranges::sort(lines);  // A count can sort against the rest of a name with a space.
  for (const std::string& line : lines) out.write(line);
  return {};
}

}  // namespace jvmbpf
