// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// What code needs that both builds of the unwinder share, and that reads no memory.
#pragma once

#include <linux/types.h>

#ifdef __bpf__
#define WALK_INLINE static inline __attribute__((always_inline))
// Stops clang from dropping a mask or bound that only the verifier needs.
#define KEEP_BOUND(value) asm volatile("" : "+r"(value))
#else
#define WALK_INLINE static inline
#define KEEP_BOUND(value) (void)(value)
#endif

WALK_INLINE __u64 mix_into(__u64 hash, __u64 word) {
  hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
  return hash ^ (hash >> 32);
}
