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

bool has_capability(int capability);

// It asks about the sampled task, and logs a denial, which can deadlock in the scheduler.
bool asks_selinux_at_each_read(const KernelVersion& version);

// Each says what is missing and what to do.
Result<void> check_privileges();
Result<void> check_btf();
Result<void> check_bpf_ring();
Result<void> check_lockdown();

// The first of those that fails.
Result<void> check_kernel_support();

// Vendors backport BPF, so these try it, whatever the version says.
// For sampler_config. JVMBPF_OLD_KERNEL denies it, so that the other way can be tested anywhere.
bool has_task_helpers();
// Whether a probe may add to a hash that has no room set aside. Before 6.1 the kernel warns of
// that.
bool lets_probes_allocate();

// The inode number of our PID namespace, unless that is the machine's initial one.
std::optional<unsigned> nested_pid_namespace();

}  // namespace jvmbpf
