#include "userspace/query/view.h"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <array>

#include "base/usage_error.h"
#include "userspace/profile/request_span.h"
#include "userspace/query/service.h"

namespace jvmbpf {

bool View::uses(GroupKey key) const {
  return std::ranges::count(by, key) != 0 || std::ranges::count(where, key, &KeyFilter::key) != 0;
}

const std::vector<std::string>& group_key_names() {
  static const std::vector<std::string> names{
      "namespace", "pod", "container", "cgroup",  "process",     "pid",      "thread",
      "tid",       "cpu", "state",     "service", kLabelRequest, kLabelTrace};
  return names;
}

Result<GroupKey> parse_group_key(std::string_view name) {
  const auto& names = group_key_names();
  const auto found = std::ranges::find(names, name);
  if (found != names.end()) return static_cast<GroupKey>(found - names.begin());
  return usage_error("unknown key '" + std::string{name} + "'")
      .with_hint("use one of " + absl::StrJoin(names, ", "));
}

std::string key_value(const Process& process, GroupKey key) {
  if (is_placeholder(process)) return "";
  switch (key) {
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

std::string key_value(const Profile& profile, const Sample& sample, GroupKey key) {
  constexpr std::array kStates{"running", "runnable", "sleeping", "disk wait"};
  const Thread& thread = profile.threads[raw(sample.thread)];
  const Process& process = profile.processes[raw(thread.process)];
  if (is_placeholder(process)) return "";
  switch (key) {
    case GroupKey::kThread:
      return thread.name;
    case GroupKey::kTid:
      return std::to_string(raw(thread.tid));
    case GroupKey::kCpu:
      return std::to_string(sample.cpu);
    case GroupKey::kState:
      return kStates[raw(sample.state) % kStates.size()];
    case GroupKey::kRequest:
    case GroupKey::kTrace: {
      const Labels& labels = profile.labels[raw(sample.labels)];
      const auto label = labels.find(group_key_names()[raw(key)]);
      return label == labels.end() ? kUnknownValue : label->second;
    }
    default:
      return key_value(process, key);
  }
}

}  // namespace jvmbpf
