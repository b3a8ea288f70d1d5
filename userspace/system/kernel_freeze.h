#pragma once

// From Linux 5.19 a hardened copy from user memory takes the vmap lock. BPF makes such copies in
// the sampling interrupt, and so can freeze a CPU that held it. Upstream's fix is d319f344561d.

#include <optional>

#include "base/result.h"
#include "userspace/system/kernel_support.h"

namespace jvmbpf {

// What the running kernel's own code shows, which also holds for a vendor's backports.
struct UserCopyCode {
  bool takes_vmap_lock = false;
  bool has_fix = false;
};

// Absent if the kernel hides its addresses or its code.
std::optional<UserCopyCode> read_user_copy_code();

// The cause came after folios did, so a kernel without those can't have it.
bool can_freeze(const KernelVersion& version, bool has_folios,
                std::optional<UserCopyCode> (*read_code)());

Result<void> check_user_reads_are_safe();

}  // namespace jvmbpf
