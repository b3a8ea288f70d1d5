#include "userspace/query/entries.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <array>

#include "base/units.h"
#include "userspace/profile/numbering.h"
#include "userspace/profile/pool_name.h"
#include "userspace/query/group_key.h"
#include "userspace/query/label_sets.h"

namespace jvmbpf {
namespace {

bool is_named_as_filter(std::string_view method) {
  constexpr std::array kNames{".doFilter", ".doFilterInternal", ".interceptCall", ".intercept"};
  return std::ranges::any_of(kNames, [&](const char* name) { return method.ends_with(name); });
}

// Each place where other code calls the user's, from the root. Below the first, a lambda is a
// callback of the same work.
std::vector<std::string_view> ways_in(const Profile& profile, StackId stack, const OwnCode& own) {
  std::vector<std::string_view> ways;
  bool is_in_own_code = false, is_in_first_lambda = false;
  const std::vector<FrameId> frames = profile.frames_of(stack);
  for (auto id = frames.rbegin(); id != frames.rend(); ++id) {
    const bool was_called_by_own = std::exchange(is_in_own_code, own.contains(*id));
    const bool was_in_first_lambda = std::exchange(is_in_first_lambda, false);
    if (!is_in_own_code || (was_called_by_own && !was_in_first_lambda)) continue;
    const std::string_view name = profile.frames[*id].name;
    if (was_in_first_lambda) ways.back() = name;  // Which says more than the lambda's number.
    if (was_called_by_own || (is_lambda(name) && !ways.empty())) continue;
    ways.push_back(name);
    is_in_first_lambda = is_lambda(name);
  }
  return ways;
}

// The ways in of one pool's work, as a tree.
class EntryTree {
 public:
  void add(const std::vector<std::string_view>& ways, std::uint64_t samples) {
    if (ways.empty()) return;
    Node* node = &root_;
    for (const std::string_view way : std::span{ways}.first(std::min(ways.size(), kDeepest))) {
      node->passed_on += samples;
      node = &node->next[way];
      node->samples += samples;
    }
  }

  [[nodiscard]] std::string_view entry_of(const std::vector<std::string_view>& ways) const {
    const Node* node = &root_;
    for (std::size_t i = 0; i + 1 < ways.size(); ++i) {
      const auto found = node->next.find(ways[i]);
      if (found == node->next.end()) return ways[i];
      if (!is_named_as_filter(ways[i]) && !acts_as_filter(found->second, *node)) return ways[i];
      node = &found->second;
    }
    return ways.empty() ? "" : ways.back();
  }

 private:
  static constexpr std::size_t kDeepest = 64;
  struct Node {
    std::uint64_t samples = 0, passed_on = 0;
    std::map<std::string_view, Node> next;
  };

  // Nearly all work passes it, and most goes on from there, sooner or later to different methods.
  static bool acts_as_filter(const Node& node, const Node& parent) {
    if (ratio(node.samples, parent.passed_on) < 0.95 || ratio(node.passed_on, node.samples) < 0.5)
      return false;
    return node.next.size() > 1 || acts_as_filter(node.next.begin()->second, node);
  }

  Node root_;
};

}  // namespace

std::vector<std::string_view> entries_of(const Profile& profile, const OwnCode& own,
                                         const std::vector<const Sample*>& samples) {
  Numbering<std::pair<ProcessId, std::string>> pools;
  std::vector<std::uint32_t> pool_of;
  for (const Thread& thread : profile.threads)
    pool_of.push_back(pools({thread.process, pool_name(thread.name)}));

  struct Work {
    std::uint64_t samples = 0;
    std::optional<std::string_view> entry;
  };
  absl::flat_hash_map<std::pair<std::uint32_t, StackId>, Work> by_stack;
  const auto work_of = [&](const Sample& sample) -> Work& {
    return by_stack[{pool_of[raw(sample.thread)], sample.stack}];
  };
  // A cut stack lacks the frames by which its work came in.
  for (const Sample& sample : profile.unsplit_samples()) {
    if (sample.cut == 0) work_of(sample).samples += sample.count;
  }
  std::vector<EntryTree> trees(pools.size());
  for (const auto& [key, work] : by_stack)
    trees[key.first].add(ways_in(profile, key.second, own), work.samples);
  std::vector<std::string_view> entries(samples.size());
  for (std::size_t i = 0; i < samples.size(); ++i) {
    const Sample& sample = *samples[i];
    if (sample.cut != 0) continue;
    auto& entry = work_of(sample).entry;
    if (!entry)
      entry = trees[pool_of[raw(sample.thread)]].entry_of(ways_in(profile, sample.stack, own));
    entries[i] = *entry;
  }
  return entries;
}

void label_entries(Profile& profile, const OwnCode& own) {
  static const std::string kKey = GroupKey{GroupKey::kEntry}.name();
  std::vector<const Sample*> all;
  all.reserve(profile.samples.size());
  for (const Sample& sample : profile.samples) all.push_back(&sample);
  const std::vector<std::string_view> entries = entries_of(profile, own, all);
  LabelSets sets{profile};
  for (std::size_t i = 0; i < entries.size(); ++i) sets.add(profile.samples[i], kKey, entries[i]);
}

}  // namespace jvmbpf
