#include "userspace/query/service.h"

#include <re2/re2.h>

#include <algorithm>

namespace jvmbpf {
namespace {

// The last one counts.
std::string system_property(const Process& process, std::string_view option) {
  if (!process.jvm) return "";
  std::string value;
  for (const std::string& flag : process.jvm->flags) {
    if (flag.starts_with(option)) value = flag.substr(option.size());
  }
  return value;
}

// Without what Kubernetes adds for each pod: an ordinal, or five letters, after a ReplicaSet's hash
// or a Job's time. Its random names have no vowels.
std::string workload_of(std::string pod) {
  static const RE2 kSuffix{
      "(-\\d+|(-[2-9b-df-hj-np-tv-xz]{6,10}|-\\d{8,})?-[24-9b-df-hj-np-tv-xz]{5})$"};
  RE2::Replace(&pod, kSuffix, "");
  return pod;
}

}  // namespace

std::string service_of(const Process& process) {
  if (!process.service.empty()) return process.service;
  for (const char* option : {"-Dotel.service.name=", "-Dspring.application.name="}) {
    if (std::string name = system_property(process, option); !name.empty()) return name;
  }
  if (!process.pod.empty()) return workload_of(process.pod);
  // Only kernel threads have a slash, and what follows it varies: kworker/3:1-events.
  return process.name.substr(0, process.name.find('/'));
}

std::string pod_uid_of(const Process& process) {
  static const RE2 kUid{"[/-]pod([0-9a-f_-]{32,36})(?:\\.slice|/|$)"};
  std::string uid;
  if (process.pod.empty() || !RE2::PartialMatch(process.cgroup, kUid, &uid)) return "";
  std::ranges::replace(uid, '_', '-');  // systemd's slices can't have dashes.
  return uid;
}

}  // namespace jvmbpf
