#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "userspace/profile/profile.h"

namespace jvmbpf {

// What samples can be grouped and filtered by.
struct GroupKey {
  enum Kind : std::uint8_t {
    kNamespace,
    kPod,
    kContainer,
    kCgroup,
    kProcess,
    kPid,
    kThread,
    kPool,
    kTid,
    kCpu,
    kState,
    kService,
    kRequest,  // This and the rest are labels.
    kTrace,
    kEntry,
    kHolder,
    kOtherLabel,
  };

  // NOLINTNEXTLINE(google-explicit-constructor): a kind is all that most keys are.
  GroupKey(Kind kind, std::string label = {}) : kind(kind), other_label(std::move(label)) {}
  auto operator<=>(const GroupKey&) const = default;

  // As the command line spells it, and a sample's labels.
  [[nodiscard]] const std::string& name() const;
  // Whether all samples of a process have one value for it.
  [[nodiscard]] bool is_of_process() const { return kind <= kPid || kind == kService; }
  // A sample without that label has the value kUnknownValue.
  [[nodiscard]] bool is_label() const { return kind >= kRequest; }

  Kind kind;
  std::string other_label;
};
constexpr const char* kUnknownValue = "[unknown]";

std::vector<GroupKey> named_group_keys();
// "namespace, pod, …".
std::string list_group_keys();
Result<GroupKey> parse_group_key(std::string_view name);

std::string key_value(const Process& process, const GroupKey& key);
// The sample's value for `key`, such as its process's name. Empty where it has none.
std::string key_value(const Profile& profile, const Sample& sample, const GroupKey& key);

}  // namespace jvmbpf
