// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// What the sampler has on every kernel, from 5.8 on.
#pragma once

#include "bpf/kernel_types.h"
#include "bpf/sampler_abi.h"

// The kernel offers the helpers that read memory only to programs that may be used under the GPL.
char LICENSE[] SEC("license") = "GPL";

const volatile struct sampler_config config SEC(".rodata.config");

// An array that the recorder writes through shared memory.
#define SHARED_ARRAY(name, element, count) \
  struct {                                 \
    __uint(type, BPF_MAP_TYPE_ARRAY);      \
    __uint(map_flags, BPF_F_MMAPABLE);     \
    __uint(max_entries, count);            \
    __type(key, __u32);                    \
    __type(value, element);                \
  } name SEC(".maps")

SHARED_ARRAY(state, struct sampler_state, 1);

struct {
  __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
  __uint(max_entries, 1);
  __type(key, __u32);
  __type(value, struct sampler_counters);
} counters SEC(".maps");

static __always_inline void* element_at(void* map, __u32 index) {
  return bpf_map_lookup_elem(map, &index);
}

#define COUNT(counter)                                        \
  do {                                                        \
    struct sampler_counters* mine = element_at(&counters, 0); \
    if (mine) mine->counter++;                                \
  } while (0)

static __always_inline int is_halted(__u64 ip) {
  const struct sampler_state* shared = element_at(&state, 0);
  for (int i = 0; shared && i < IDLE_ADDRESSES; i++) {
    if (shared->idle_ip[i] == ip) return 1;
  }
  return 0;
}
