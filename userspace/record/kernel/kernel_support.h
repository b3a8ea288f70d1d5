#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <tuple>

#include "base/result.h"

namespace jvmbpf {

using KernelVersion = std::tuple<int, int, int>;

// The upstream version. Distributions freeze the one in `uname -r`: Debian gives the real one in
// `uname -v`, and Ubuntu at the end of /proc/version_signature.
KernelVersion upstream_version(std::string_view release, std::string_view version,
                               std::string_view signature);
KernelVersion running_kernel_version();
std::string kernel_name(const KernelVersion& version);

// Each says what is missing and what to do.
Result<void> check_privileges();
Result<void> check_btf();
Result<void> check_kernel_version(const KernelVersion& version);
Result<void> check_lockdown();

// The first of those that fails.
Result<void> check_kernel_support();

// Where this fails, recording still works, by perf's copies of stacks.
Result<void> check_walker_version(const KernelVersion& version);

// The inode number of our PID namespace, unless that is the machine's initial one.
std::optional<unsigned> nested_pid_namespace();

}  // namespace jvmbpf
