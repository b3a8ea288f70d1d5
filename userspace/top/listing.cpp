#include "userspace/top/listing.h"

#include <absl/container/flat_hash_map.h>
#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "userspace/profile/call_tree.h"

namespace jvmbpf {
namespace {

std::string container_label(const Process& process) {
  if (process.container.empty()) return "[no container]";
  if (process.pod.empty()) return process.container;
  return process.pod_namespace + "/" + process.pod + "/" + process.container;
}

ListRow row_for_name(const CallTree::Name& name, std::uint64_t self, std::uint64_t total) {
  return {name.text, 0, name.is_frame ? std::optional{name.kind} : std::nullopt, self, total};
}

std::vector<ListRow> function_rows(const CallTree& tree) {
  std::vector<ListRow> rows;
  for (const auto& [name, self, total] : function_totals(tree)) {
    rows.push_back(row_for_name(tree.names[name], self, total));
  }
  return rows;
}

// A caller counts once per stack, however often a recursion repeats the call. `total` becomes that
// of the stacks with these calls.
std::vector<ListRow> caller_rows(const CallTree& tree, const std::vector<std::string>& calls,
                                 std::uint64_t& total) {
  std::vector<std::uint32_t> chain;
  for (const std::string& call : calls) {
    std::uint32_t name = 0;
    while (name < tree.names.size() &&
           !(tree.names[name].is_frame && tree.names[name].text == call)) {
      ++name;
    }
    chain.push_back(name);
  }
  const auto caller_of = [&](std::uint32_t node) -> std::optional<std::uint32_t> {
    for (const std::uint32_t name : chain) {
      if (node == 0 || tree.nodes[node].name != name) return std::nullopt;
      node = tree.nodes[node].parent;
    }
    return tree.nodes[node].name;
  };
  std::vector<std::uint64_t> totals(tree.names.size());
  std::vector<std::uint32_t> counted_for(tree.names.size());
  total = 0;
  for (std::uint32_t leaf = 1; leaf < tree.nodes.size(); ++leaf) {
    const std::uint64_t weight = tree.nodes[leaf].self;
    bool has_calls = false;
    for (std::uint32_t node = leaf; node != 0 && weight > 0; node = tree.nodes[node].parent) {
      const auto caller = caller_of(node);
      if (caller && std::exchange(counted_for[*caller], leaf) != leaf) totals[*caller] += weight;
      has_calls = has_calls || caller;
    }
    if (has_calls) total += weight;
  }
  std::vector<ListRow> rows;
  for (std::uint32_t name = 0; name < totals.size(); ++name) {
    if (totals[name] == 0) continue;
    rows.push_back(row_for_name(tree.names[name], 0, totals[name]));
    if (name == tree.nodes[0].name) rows.back().name = "[no caller]";
  }
  return rows;
}

std::vector<ListRow> group_rows(const Profile& profile, const Selection& selection, ListKind kind) {
  absl::flat_hash_map<ThreadId, std::uint64_t> by_thread;
  for (const Sample* sample : selection.samples)
    by_thread[sample->thread] += selection.value(*sample);
  std::map<std::pair<std::string, std::uint32_t>, std::uint64_t> groups;
  for (const auto& [id, total] : by_thread) {
    const Thread& thread = profile.threads[raw(id)];
    const Process& process = profile.processes[raw(thread.process)];
    if (kind == ListKind::kContainers) {
      groups[{container_label(process), 0}] += total;
    } else if (kind == ListKind::kProcesses) {
      groups[{fmt::format("{} ({})", process.name, raw(process.pid)), raw(thread.process)}] +=
          total;
    } else {
      groups[{fmt::format("{} ({})", thread.name, raw(thread.tid)), raw(id)}] += total;
    }
  }
  std::vector<ListRow> rows;
  rows.reserve(groups.size());
  for (const auto& [key, total] : groups)
    rows.push_back({.name = key.first, .id = key.second, .total = total});
  return rows;
}

}  // namespace

Listing list_samples(const Profile& profile, const ListQuery& query, const std::string& event,
                     Nanos from) {
  const View view{.event = event, .by = {}};
  auto selection = select_samples(profile, view);
  if (!selection) return {};  // No event has been recorded yet.

  std::vector<bool> in_container;
  in_container.reserve(profile.processes.size());
  for (const Process& process : profile.processes) {
    in_container.push_back(!query.container || container_label(process) == *query.container);
  }
  std::erase_if(selection->samples, [&](const Sample* sample) {
    const ProcessId process = profile.threads[raw(sample->thread)].process;
    return sample->time < from || !in_container[raw(process)] ||
           query.process.value_or(process) != process ||
           query.thread.value_or(sample->thread) != sample->thread;
  });

  Listing listing{.unit = selection->unit};
  for (const Sample* sample : selection->samples) {
    listing.total += selection->value(*sample);
    listing.samples += sample->count;
    if (sample->cut == 0) listing.complete += sample->count;
  }
  selection->total = listing.total;
  if (query.kind == ListKind::kFunctions) {
    listing.rows = function_rows(build_call_tree(profile, view, *selection));
  } else if (query.kind == ListKind::kCallers) {
    listing.rows =
        caller_rows(build_call_tree(profile, view, *selection), query.calls, listing.total);
  } else {
    listing.rows = group_rows(profile, *selection, query.kind);
  }
  return listing;
}

}  // namespace jvmbpf
