// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// The configuration, and the maps that more than one part of the sampler uses. The recorder sizes
// those that depend on the machine.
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

// For what need not be kept once `count` others have been used since.
#define RECENT_VALUES(name, key_type, element, count) \
  struct {                                            \
    __uint(type, BPF_MAP_TYPE_LRU_HASH);              \
    __uint(max_entries, count);                       \
    __type(key, key_type);                            \
    __type(value, element);                           \
  } name SEC(".maps")

SHARED_ARRAY(state, struct sampler_state, 1);

// The unwind tables, which abi.h describes.
SHARED_ARRAY(table_pages, struct table_page, TABLE_PAGES);
SHARED_ARRAY(rules, struct unwind_rule, MAX_RULES);
SHARED_ARRAY(mappings, struct code_mapping, MAX_MAPPINGS);

// A new entry takes a new place, since a hash would reuse the old one's under a walk.
SHARED_ARRAY(process_entries, struct process_entry, MAX_PROCESS_ENTRIES);
RECENT_VALUES(entry_of_pid, __u32, __u32, 2 * MAX_PROCESS_ENTRIES);

struct {
  __uint(type, BPF_MAP_TYPE_RINGBUF);
} ring SEC(".maps");

// By CPU, the perf events that copy stacks.
struct {
  __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
  __uint(key_size, 4);
  __uint(value_size, 4);
} perf_copies SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
  __uint(max_entries, 1);
  __type(key, __u32);
  __type(value, struct sampler_counters);
} counters SEC(".maps");

static __always_inline void* element_at(void* map, __u32 index) {
  return bpf_map_lookup_elem(map, &index);
}

// The value for `key`, which is `first` if it had none.
static __always_inline void* value_or_new(void* map, const void* key, const void* first) {
  void* value = bpf_map_lookup_elem(map, key);
  if (value) return value;
  bpf_map_update_elem(map, key, first, BPF_NOEXIST);
  return bpf_map_lookup_elem(map, key);
}

// The only atomic operation before Linux 5.12. From clang 20, the built-in needs a later one.
#define ATOMIC_ADD(counter, amount)                                                              \
  do {                                                                                           \
    _Static_assert(sizeof(*(counter)) == 8, "it adds 64 bits");                                  \
    asm volatile("lock *(u64 *)(%0 + 0) += %1" ::"r"(counter), "r"((__u64)(amount)) : "memory"); \
  } while (0)

#define COUNT(counter)                                        \
  do {                                                        \
    struct sampler_counters* mine = element_at(&counters, 0); \
    if (mine) mine->counter++;                                \
  } while (0)
