// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Where a sample is put together, since the BPF stack is scarce.
#pragma once

#include "bpf/maps.h"
#include "bpf/unwind/primitives.h"

#define KERNEL_STACK_BYTES (MAX_KERNEL_FRAMES * 8)
#define STACK_COPY_BYTES (MAX_STACK_PAGES * PAGE_BYTES)
#define STACK_PARTS_BYTES (KERNEL_STACK_BYTES + sizeof(struct walk_position) + STACK_COPY_BYTES)

struct scratch {
  __u64 claims;  // A probe can be preempted, or hit again in an interrupt.
  struct sample_record sample;
  struct saved_registers registers;
  struct walk_position top;
  struct thread_name_layout name_layout;
  struct thread_name name;
  struct thread_local_place context_place;
  struct trace_context context;
  __u64 payload[MAX_PAYLOAD_BYTES / 8];
  struct walk walk;
  // The record goes on from the walk's last frame.
  char overflow[STACK_PARTS_BYTES + sizeof(struct thread_name) + sizeof(struct trace_context) +
                MAX_PAYLOAD_BYTES + sizeof(struct sample_record)];
};

// By CPU, then any spare ones, and one map per .bpf.c file, since a tick can interrupt a probe. A
// per-CPU array can't hold values of this size.
struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __type(key, __u32);
  __type(value, struct scratch);
} scratches SEC(".maps");

WALK_INLINE struct walk* walk_in(__u32 slot) {
  struct scratch* s = config.copies_by_perf ? NULL : element_at(&scratches, slot);
  if (!s) return NULL;
  KEEP_BOUND(s);  // Or clang adds the offset before the test.
  return &s->walk;
}

static __always_inline void release_scratch(struct scratch* s) { ATOMIC_ADD(&s->claims, -1); }

// Of two that claim at once, both may give way.
__noinline int claim_slot(__u32 first_spare, __u32 spares) {
  for (__u32 attempt = 0; attempt <= SPARE_SLOTS && attempt <= spares; attempt++) {
    const __u32 slot = attempt == 0 ? bpf_get_smp_processor_id() : first_spare + attempt - 1;
    struct scratch* s = element_at(&scratches, slot);
    if (!s) break;
    ATOMIC_ADD(&s->claims, 1);
    if (*(volatile __u64*)&s->claims == 1) {
      s->walk.slot = slot;
      return (int)slot;
    }
    release_scratch(s);
  }
  COUNT(scratch_busy);
  return -1;
}

// This CPU's, or else a spare one, if `first_spare` is not 0. Null if all are in use.
static __always_inline struct scratch* claim_scratch(__u32 first_spare) {
  return element_at(&scratches, claim_slot(first_spare, first_spare ? SPARE_SLOTS : 0));
}
