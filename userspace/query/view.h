#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "userspace/query/group_key.h"

namespace jvmbpf {

struct KeyFilter {
  GroupKey key;
  std::string pattern;
};

enum class KeptFrames : std::uint8_t { kAll, kJava, kMine };

// The VIEW options of the command line: which samples to show, and how to name their frames.
struct View {
  std::string event;  // Empty for the first recorded.
  std::vector<GroupKey> by{GroupKey::kProcess};
  std::vector<KeyFilter> where;  // Filters on one key are ORed, and different keys ANDed.
  std::vector<std::string> include;
  std::vector<std::string> exclude;
  std::string from;  // As typed: `10`, `-5m` or `03:10`. Empty for no bound.
  std::string to;
  std::string during;  // A method or a span's name, with wildcards. Empty for any time.
  Nanos slower_than = 0;
  std::vector<std::string> mine;      // Starts of the names of the user's own frames.
  std::vector<std::string> source{};  // Folders and jars that hold the user's source.
  std::vector<std::string> focus{};
  std::vector<std::string> hide{};
  KeptFrames only = KeptFrames::kAll;
  bool collapse_recursion = false;
  bool follow = false;
  bool lines = false;
  bool signatures = false;
  bool annotate = false;
  bool reverse = false;
  bool count = false;
  bool no_idle = false;

  [[nodiscard]] bool uses(const GroupKey& key) const {
    return std::ranges::count(by, key) != 0 || std::ranges::count(where, key, &KeyFilter::key) != 0;
  }
  [[nodiscard]] bool reshapes_stacks() const {
    return !focus.empty() || !hide.empty() || only != KeptFrames::kAll || collapse_recursion;
  }
  [[nodiscard]] bool splits_waits() const { return follow || uses(GroupKey::kHolder); }
};

}  // namespace jvmbpf
