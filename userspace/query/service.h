#pragma once

#include <string>

#include "userspace/profile/model.h"

namespace jvmbpf {

// The name that its environment or its JVM's options give, or else its pod's, or else its own.
std::string service_of(const Process& process);

// From its cgroup. Empty outside a pod.
std::string pod_uid_of(const Process& process);

}  // namespace jvmbpf
