// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Reads a process's memory, for code that runs both in the kernel and on the host.
#pragma once

#include <linux/types.h>

#define READS_INLINE static inline __attribute__((always_inline))

// Non-zero on failure. `memory` is the host's Memory.
#ifdef __bpf__
#include "bpf/kernel_types.h"

READS_INLINE int read_bytes(const void* memory, void* out, __u32 size, __u64 address) {
  (void)memory;
  return bpf_probe_read_user(out, size, (const void*)address) != 0;
}
#else
int read_bytes(const void* memory, void* out, __u32 size, __u64 address);
#endif

// 0 on failure.
READS_INLINE __u64 read_number(const void* memory, __u64 address, __u32 size) {
  __u64 number = 0;
  return read_bytes(memory, &number, size, address) ? 0 : number;
}
