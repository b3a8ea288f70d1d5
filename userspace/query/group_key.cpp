#include "userspace/query/group_key.h"

#include <array>

#include "base/usage_error.h"
#include "userspace/profile/holder_path.h"
#include "userspace/profile/pool_name.h"
#include "userspace/profile/request_span.h"
#include "userspace/query/service.h"

namespace jvmbpf {

const std::string& GroupKey::name() const {
  static const std::array<std::string, kOtherLabel> kNames{
      "namespace",   "pod",       "container", "cgroup",    "process", "pid",
      "thread",      "pool",      "tid",       "cpu",       "state",   "service",
      kLabelRequest, kLabelTrace, "entry",     kLabelHolder};
  return kind == kOtherLabel ? other_label : kNames.at(kind);
}

std::vector<GroupKey> named_group_keys() {
  std::vector<GroupKey> keys;
  for (std::uint8_t kind = 0; kind < GroupKey::kOtherLabel; ++kind)
    keys.emplace_back(GroupKey::Kind{kind});
  return keys;
}

std::string list_group_keys() {
  std::string list;
  for (const GroupKey& key : named_group_keys()) list += key.name() + ", ";
  return list + "label:NAME";
}

Result<GroupKey> parse_group_key(std::string_view name) {
  constexpr std::string_view kLabelPrefix = "label:";
  if (name.starts_with(kLabelPrefix) && name != kLabelPrefix) {
    name.remove_prefix(kLabelPrefix.size());
    const auto named = parse_group_key(name);
    return named && named->is_label() ? *named : GroupKey{GroupKey::kOtherLabel, std::string{name}};
  }
  for (const GroupKey& key : named_group_keys()) {
    if (key.name() == name) return key;
  }
  return usage_error("unknown key '" + std::string{name} + "'")
      .with_hint("use one of " + list_group_keys());
}

std::string key_value(const Process& process, const GroupKey& key) {
  if (is_placeholder(process)) return "";
  switch (key.kind) {
    case GroupKey::kNamespace:
      return process.pod_namespace;
    case GroupKey::kPod:
      return process.pod;
    case GroupKey::kContainer:
      return process.container;
    case GroupKey::kCgroup:
      return process.cgroup;
    case GroupKey::kProcess:
      return process.name;
    case GroupKey::kService:
      return service_of(process);
    case GroupKey::kPid:
      return std::to_string(raw(process.pid));
    default:
      return "";
  }
}

std::string key_value(const Profile& profile, const Sample& sample, const GroupKey& key) {
  constexpr std::array kStates{"running", "runnable", "sleeping", "disk wait"};
  const Thread& thread = profile.threads[raw(sample.thread)];
  const Process& process = profile.processes[raw(thread.process)];
  if (is_placeholder(process)) return "";
  if (key.is_label()) {
    const Labels& labels = profile.labels[raw(sample.labels)];
    const auto label = labels.find(key.name());
    return label == labels.end() ? kUnknownValue : label->second;
  }
  switch (key.kind) {
    case GroupKey::kThread:
      return thread.name;
    case GroupKey::kTid:
      return thread.id_text();
    case GroupKey::kPool:
      return pool_name(thread.name);
    case GroupKey::kCpu:
      return std::to_string(sample.cpu);
    case GroupKey::kState:
      return kStates[raw(sample.state) % kStates.size()];
    default:
      return key_value(process, key);
  }
}

}  // namespace jvmbpf
