// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// What the recorder tells copy_filter.bpf.c.
#pragma once

#include "bpf/sampler_abi.h"

// A bit for each pid there can be: the kernel's PID_MAX_LIMIT.
#define TARGET_PID_WORDS ((4 << 20) / 64)
#define MAX_SIGNALLED_JVMS 4096

// A JVM whose agent answers signals. The members are as in process_entry.
struct signalled_jvm {
  __u64 image;
  __u64 audit_interval;
  __u64 next_audit;
  struct hotspot_range code_cache;
  __u64 signal_mode;
};
ABI_SIZE(struct signalled_jvm, 48);
