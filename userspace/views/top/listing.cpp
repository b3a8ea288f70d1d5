#include "userspace/views/top/listing.h"

#include <fmt/core.h>

#include <algorithm>

#include "userspace/query/call_tree.h"
#include "userspace/query/group.h"

namespace jvmbpf {
namespace {

std::string container_label(const Process& process) {
  if (process.container.empty()) return "[no container]";
  if (process.pod.empty()) return process.container;
  return process.pod_namespace + "/" + process.pod + "/" + process.container;
}

std::string process_row_label(const Process& process) {
  return fmt::format("{} ({})", process.name, raw(process.pid));
}

std::string thread_label(const Thread& thread) {
  return fmt::format("{} ({})", thread.name, thread.id_text());
}

ListRow row_for_name(const CallTree::Name& name, std::uint64_t self, std::uint64_t total) {
  return {name.text, name.is_frame ? std::optional{name.kind} : std::nullopt, self, total};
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

std::vector<ListRow> group_rows(const Selection& selection, ListKind kind) {
  const Profile& profile = selection.profile;
  const auto name_of = by_name_of_thread(profile, [&](ThreadId id) {
    const Thread& thread = profile.threads[raw(id)];
    const Process& process = profile.processes[raw(thread.process)];
    if (kind == ListKind::kContainers) return container_label(process);
    return kind == ListKind::kProcesses ? process_row_label(process) : thread_label(thread);
  });
  std::vector<ListRow> rows;
  for (const auto& group : group_by(selection, name_of))
    rows.push_back({.name = group.key, .total = group.value});
  return rows;
}

}  // namespace

Listing list_samples(const Selection& selection, const ListQuery& query) {
  const Profile& profile = selection.profile;

  std::vector<bool> is_wanted;  // By thread.
  is_wanted.reserve(profile.threads.size());
  for (const Thread& thread : profile.threads) {
    const Process& process = profile.processes[raw(thread.process)];
    is_wanted.push_back((!query.container || container_label(process) == *query.container) &&
                        (!query.process || process_row_label(process) == *query.process) &&
                        (!query.thread || thread_label(thread) == *query.thread));
  }
  const Selection wanted =
      selection.where([&](const Sample& sample) -> bool { return is_wanted[raw(sample.thread)]; });

  Listing listing{.total = wanted.total, .unit = wanted.unit};
  for (const auto& group : group_by(wanted, [](const Sample& sample) { return sample.cut == 0; })) {
    listing.samples += group.samples;
    if (group.key) listing.complete = group.samples;
  }
  if (query.kind == ListKind::kFunctions) {
    listing.rows = function_rows(build_call_tree(wanted));
  } else if (query.kind == ListKind::kCallers) {
    listing.rows = caller_rows(build_call_tree(wanted), query.calls, listing.total);
  } else {
    listing.rows = group_rows(wanted, query.kind);
  }
  return listing;
}

}  // namespace jvmbpf
