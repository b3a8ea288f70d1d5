#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "userspace/profile/profile.h"

namespace jvmbpf {

// What samples can be grouped and filtered by.
enum class GroupKey : std::uint8_t {
  kNamespace,
  kPod,
  kContainer,
  kCgroup,
  kProcess,
  kPid,
  kThread,
  kTid,
  kCpu,
  kState,
  kService,
  kRequest,
  kTrace,
};

struct KeyFilter {
  GroupKey key{};
  std::string pattern;
};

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
  bool lines = false;
  bool signatures = false;
  bool annotate = false;
  bool reverse = false;
  bool count = false;
  bool no_idle = false;

  [[nodiscard]] bool uses(GroupKey key) const;
};

// As the command line spells them, in the order of GroupKey.
const std::vector<std::string>& group_key_names();
Result<GroupKey> parse_group_key(std::string_view name);

// Whether all samples of a process have one value for it.
constexpr bool is_of_process(GroupKey key) {
  return key <= GroupKey::kPid || key == GroupKey::kService;
}
std::string key_value(const Process& process, GroupKey key);

// Whether a sample has it as a label. One that has none has the value kUnknownValue.
constexpr bool is_label(GroupKey key) {
  return key == GroupKey::kRequest || key == GroupKey::kTrace;
}
constexpr const char* kUnknownValue = "[unknown]";

// The sample's value for `key`, such as its process's name. Empty where it has none.
std::string key_value(const Profile& profile, const Sample& sample, GroupKey key);

}  // namespace jvmbpf
